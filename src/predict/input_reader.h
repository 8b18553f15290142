#pragma once

#include "data/table.h"

namespace hornbeam {

// Applies a model's InputRules to data. Immutable, so threads may share one.
class InputReader {
 public:
  // `model` describes the model's columns.
  InputReader(InputRules rules, const Schema& model);

  const InputRules& rules() const;
  const Schema& columns() const { return names_; }

  // The rows as the trees must read them, with the table's own columns and codes. Only ranked
  // columns are copied, and rounded ones that are more precise than float32. Sparse rows that need
  // their zeros become dense, a few at a time.
  Table read(const Table& table, bool by_name, int threads = 1) const;

  // The same for one row of the model's columns.
  float read(int32_t column, float value) const {
    return value == missing_ && !has_dictionary(column) ? missing_value() : value;
  }

 private:
  bool has_dictionary(int32_t column) const {
    return !has_dictionary_.empty() && has_dictionary_[column];
  }

  struct Shared;
  std::shared_ptr<const Shared> shared_;  // with the tables that are read, which may outlive this
  std::optional<float> missing_;
  Schema names_;  // the model's columns, without types or categories
  std::vector<bool> has_dictionary_;
};

// Throws an InputError if there are ranked columns. `holder` names what has rounded their values.
void refuse_rounded_values(const InputRules& rules, const Schema& model, const char* holder);

// A numeric value at its full precision, or NaN if it is missing. The view lies on the host.
inline double exact_value(const ColumnView& view, int64_t row) {
  const float rounded = view.at(row);
  return is_missing(rounded) || view.recode != nullptr ? rounded : view.values.at<double>(row);
}

}  // namespace hornbeam
