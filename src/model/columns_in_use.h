#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// What a model's trees read. Packed into a row, the columns take the first slots and the statistics
// the others.
struct ColumnsInUse {
  explicit ColumnsInUse(const Model& model);

  std::vector<int32_t> columns;     // the schema's, ascending; some only as parts of a statistic
  std::vector<int32_t> statistics;  // as the trees number them, ascending
  std::vector<int32_t> slot_of;     // for each of Model::tree_columns; -1 if it is not in use

  int32_t slots() const { return static_cast<int32_t>(columns.size() + statistics.size()); }
};

// The model's schema, for matching data to it. A column that is not in use may be of either kind,
// as one that was empty in training often is.
Schema schema_in_use(const Model& model);

}  // namespace hornbeam
