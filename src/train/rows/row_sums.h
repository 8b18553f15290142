#pragma once

#include "compute/array_kernel.h"
#include "compute/context.h"
#include "data/row_fields.h"
#include "math/exact_sum.h"

namespace hornbeam {

// For fields that have labels.
inline RowWeights weights_of(const RowFields& fields) {
  return {fields.weights.data(), fields.labels.data()};
}

inline const float* label_plane(const RowFields& fields, int32_t column) {
  return fields.labels.data() + column * fields.rows;
}

// The sum of weight * term(prediction, label) over the rows of all ranks. Collective.
template <class Term>
double weighted_sum(const Context& context, const RowFields& fields, const Term& term,
                    const float* predictions, const float* labels) {
  const RowWeights weights(fields.weights.data(), labels);
  return sum_over_group(context, RowTerms<Term>{term, predictions, labels, weights}, fields.rows);
}

// Of the rows of all ranks. Collective.
inline double total_weight(const Context& context, const RowFields& fields) {
  ExactSum mine;
  if (fields.weights.empty()) {
    mine.add(static_cast<double>(fields.rows));
  } else {
    mine = context.arrays().sum(WeightTerms{fields.weights.data(), false}, fields.rows);
  }
  return sum_over_group(context.group, mine).value();
}

// The weighted mean of a term of one label column; 0 if no row has weight. Collective.
template <class Term>
double label_mean(const Context& context, const RowFields& fields, const Term& term,
                  int32_t column) {
  const float* labels = label_plane(fields, column);
  const double total = weighted_sum(context, fields, term, labels, labels);
  const double weight = total_weight(context, fields);
  return weight > 0 ? total / weight : 0;
}

}  // namespace hornbeam
