#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// Says what each column that a model's trees may read is made from. It borrows the model.
class TreeColumns {
 public:
  explicit TreeColumns(const Model& model);

  struct Origin {
    const Derivation* derivation;  // null for a column of the schema
    int32_t position;              // among the derivation's columns
  };
  Origin origin_of(int32_t column) const;

  // The schema's columns on which this one depends, ascending: itself, or its derivation's sources.
  std::vector<int32_t> sources_of(int32_t column) const;

 private:
  const Model& model_;
  std::vector<int32_t> starts_;  // each derivation's first column, then the number of columns
};

// The columns that a model's trees do read. A "packed row" holds a row's values in these alone: the
// schema's columns first, and then the derived ones.
struct ColumnsInUse {
  explicit ColumnsInUse(const Model& model);

  std::vector<int32_t> columns;   // the schema's, ascending; some only as sources
  std::vector<int32_t> derived;   // as the trees number them, ascending
  std::vector<int32_t> index_of;  // in a packed row, of each tree column; -1 if it is not in use
  const char* derived_kind = nullptr;  // for messages: the name of the first derived one's kind

  // Of a packed row.
  int32_t width() const { return static_cast<int32_t>(columns.size() + derived.size()); }
};

// The model's schema, for matching data to it. A column that is not in use may be of either kind,
// as one that was empty in training often is.
Schema schema_in_use(const Model& model);

}  // namespace hornbeam
