#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/known_schema.h"

namespace hornbeam {

struct RecordCell {
  std::variant<std::monostate, float, double, int64_t, std::string> value;  // or of no such type
  bool is_category = false;
};

// One row, with a distinct name for each cell.
struct Record {
  std::vector<std::string> names;
  std::vector<RecordCell> cells;
};

// The values and codes of the known columns, as a table of this row would give them. Nothing if a
// cell is not plainly of its column's kind.
std::optional<std::vector<float>> coded_row(const Record& record, float missing,
                                            const KnownSchema& known);

}  // namespace hornbeam
