#include "train/rows/field_checks.h"

#include <algorithm>
#include <iomanip>

#include "compute/array_kernel.h"

namespace hornbeam {
namespace {

struct Fault {
  int64_t row;
  int32_t column;
  float value;
};

int64_t first_faulty_row(const Context& context, const RowFields& fields, const float* values,
                         ValueRange range) {
  Arrays& arrays = context.arrays();
  const int64_t row = arrays.find_outside(values, fields.rows, range);
  if (row < 0 || fields.weights.empty()) return row;
  const Buffer<float> masked(context.memory(), fields.rows);
  arrays.run(MaskWeightless{values, fields.weights.data(), masked.data(), range.lowest},
             fields.rows);
  return arrays.find_outside(masked.data(), fields.rows, range);
}

}  // namespace

ValueRule finite_values() { return {{-kLargestFloat, kLargestFloat}, "finite"}; }
ValueRule not_negative_values() { return {{0, kLargestFloat}, "finite and not negative"}; }
ValueRule probabilities() { return {{0, 1}, "from 0 to 1"}; }
ValueRule zero_or_one() { return {{0, 1, true}, "0 or 1"}; }

ValueRule class_numbers(int32_t classes) {
  return {{0, static_cast<float>(classes - 1), true},
          join_text("a whole number from 0 to ", classes - 1, " (num_class is ", classes, ")")};
}

ValueRule relevance_grades(bool exponential_gain) {
  if (!exponential_gain) return not_negative_values();
  return {{0, 31, true}, "a whole number from 0 to 31, unless ndcg_exp_gain is false"};
}

int32_t label_columns_of(const Context& context, const RowFields& fields) {
  return static_cast<int32_t>(context.group.max_of(greater(fields.label_columns, 1)));
}

bool has_queries(const Context& context, const RowFields& fields) {
  return context.group.any(fields.queries() > 0);
}

void check_values(const Context& context, const RowFields& fields, const Buffer<float>& values,
                  int32_t columns, const std::string& field, const ValueRule& rule,
                  const std::string& user) {
  if (context.group.any(values.size() != fields.rows * columns)) {
    throw InputError(user, " needs a ", field, " for every row");
  }
  const RowShare share(context.group, fields.rows, fields.runs);
  std::vector<Fault> faults;
  for (int32_t column = 0; column < columns; ++column) {
    const int64_t plane = column * fields.rows;
    const int64_t row = first_faulty_row(context, fields, values.data() + plane, rule.range);
    if (row >= 0)
      faults.push_back({share.global_row(row), column, values.to_host(plane + row, 1)[0]});
  }
  faults = context.group.gather<Fault>(faults);
  if (faults.empty()) return;
  const Fault fault = *std::ranges::min_element(faults, {}, &Fault::row);
  throw InputError("the ", field, " in row ", fault.row,
                   columns > 1 ? join_text(", column ", fault.column) : "", " is ",
                   is_missing(fault.value) ? "NaN" : join_text(std::setprecision(7), fault.value),
                   ", but for ", user, " it must be ", rule.wording);
}

void check_labels(const Context& context, const RowFields& fields, const ValueRule& rule,
                  const std::string& user) {
  check_values(context, fields, fields.labels, label_columns_of(context, fields), "label", rule,
               user);
}

void check_one_label_column(const Context& context, const RowFields& fields,
                            const std::string& user) {
  const int32_t columns = label_columns_of(context, fields);
  if (columns > 1) throw InputError(user, " takes one label column, but there are ", columns);
}

void check_weights_are_per_row(const Context& context, const RowFields& fields,
                               const std::string& user) {
  if (context.group.any(fields.weights.empty() && !fields.query_weights.empty())) {
    throw InputError(user, " takes one weight per row, but the weights are per query");
  }
}

bool has_base_margins(const Context& context, const RowFields& fields) {
  return context.group.any(!fields.base_margins.empty());
}

void check_base_margins_agree(bool in_training, bool in_evaluation) {
  if (in_training == in_evaluation) return;
  throw InputError(in_training ? "the training data" : "an evaluation set",
                   " has a base_margin, but ",
                   in_training ? "an evaluation set" : "the training data",
                   " has none, so their margins are on different scales: give one to both");
}

}  // namespace hornbeam
