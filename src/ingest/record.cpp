#include "ingest/record.h"

#include <limits>
#include <type_traits>

#include "math/float_bits.h"

namespace hornbeam {
namespace {

std::optional<float> coded_cell(const RecordCell& cell, float missing, const KnownSchema& known,
                                int32_t column) {
  const Categories* dictionary = dictionary_of(*known, column);
  const auto as_value = [](int32_t code) {
    return code < 0 ? missing_value() : static_cast<float>(code);
  };
  return std::visit(
      [&]<class Value>(const Value& value) -> std::optional<float> {
        if constexpr (std::is_same_v<Value, std::string>) {
          if (known->is_blank(column)) return missing_value();
          if (dictionary != nullptr &&
              std::holds_alternative<std::vector<std::string>>(dictionary->values)) {
            return as_value(known.code_of(column, value));
          }
        } else if constexpr (std::is_arithmetic_v<Value>) {
          const auto rounded = static_cast<float>(value);
          if (is_missing(rounded) || known->is_blank(column) ||
              (rounded == missing && !cell.is_category))
            return missing_value();
          if (!known->is_categorical(column) && !cell.is_category) return rounded;
          if (dictionary != nullptr && known.index_of(column).has_numbers()) {
            GivenNumber number{static_cast<Number>(value)};
            if (std::is_floating_point_v<Value>) number.digits = std::numeric_limits<Value>::digits;
            return as_value(known.code_of({column, false}, number));
          }
        }
        return std::nullopt;
      },
      cell.value);
}

}  // namespace

std::optional<std::vector<float>> coded_row(const Record& record, float missing,
                                            const KnownSchema& known) {
  if (known->names.empty()) return std::nullopt;
  const std::vector<int32_t> positions =
      record.names == known->names ? std::vector<int32_t>() : match_names(*known, record.names);
  std::vector<float> row(known->columns);
  for (int32_t column = 0; column < known->columns; ++column) {
    const RecordCell& cell = record.cells.at(positions.empty() ? column : positions[column]);
    const std::optional<float> value = coded_cell(cell, missing, known, column);
    if (!value) return std::nullopt;
    row[column] = *value;
  }
  return row;
}

}  // namespace hornbeam
