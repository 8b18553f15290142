#pragma once

#include <string>

#include "base/error.h"
#include "compute/context.h"
#include "data/row_fields.h"

// Checks of what an objective or a metric, the `user`, is given. All are collective: every rank
// throws the same InputError, which names the first faulty row by its number among all ranks.
namespace hornbeam {

struct ValueRule {
  ValueRange range;
  std::string wording;  // completes "it must be"
};

ValueRule finite_values();
ValueRule not_negative_values();
ValueRule probabilities();
ValueRule zero_or_one();
ValueRule class_numbers(int32_t classes);
ValueRule relevance_grades(bool exponential_gain);

// Ranks without rows need not know the shape of the fields.
int32_t label_columns_of(const Context& context, const RowFields& fields);
bool has_queries(const Context& context, const RowFields& fields);

// `values` has `columns` planes. Rows of weight 0 may hold anything.
void check_values(const Context& context, const RowFields& fields, const Buffer<float>& values,
                  int32_t columns, const std::string& field, const ValueRule& rule,
                  const std::string& user);

void check_labels(const Context& context, const RowFields& fields, const ValueRule& rule,
                  const std::string& user);
void check_one_label_column(const Context& context, const RowFields& fields,
                            const std::string& user);
void check_weights_are_per_row(const Context& context, const RowFields& fields,
                               const std::string& user);

// Whether the rows of any rank have them. Collective.
bool has_base_margins(const Context& context, const RowFields& fields);

// Throws an InputError if only one of the training data and an evaluation set has base margins.
void check_base_margins_agree(bool in_training, bool in_evaluation);

// Returns the levels of a quantile or expectile loss, or throws an InputError naming `parameter`.
inline std::vector<float> checked_levels(const std::vector<float>& levels,
                                         const std::string& parameter, const std::string& user) {
  if (levels.empty()) throw InputError(user, " needs the parameter ", parameter);
  if (!std::ranges::is_sorted(levels)) throw InputError(parameter, " must be in ascending order");
  return levels;
}

}  // namespace hornbeam
