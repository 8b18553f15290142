#pragma once

#include "compute/array_kernel.h"
#include "compute/context.h"
#include "data/row_fields.h"

namespace hornbeam {

// For fields that have labels.
inline RowWeights weights_of(const RowFields& fields) {
  return {fields.weights.data(), fields.labels.data()};
}

inline const float* label_plane(const RowFields& fields, int32_t column) {
  return fields.labels.data() + column * fields.rows;
}

// Collective sums over the rows of all ranks. Keeps its scratch space.
class RowSums {
 public:
  // Of what `fill(terms)` has a kernel write, one term per row.
  template <class Fill>
  double total(const Context& context, int64_t rows, const Fill& fill) {
    terms_.ensure(context.memory(), rows);
    context.arrays().run(fill(terms_.data()), rows);
    return sum_over_group(context, terms_.data(), rows);
  }

  // Of weight * term(prediction, label).
  template <class Term>
  double weighted(const Context& context, const RowFields& fields, const Term& term,
                  const float* predictions, const float* labels) {
    const RowWeights weights(fields.weights.data(), labels);
    return total(context, fields.rows, [&](double* out) {
      return RowTerms<Term>{term, predictions, labels, weights, out};
    });
  }

  // `stand_in` is any array with a value per row.
  double weight(const Context& context, const RowFields& fields, const float* stand_in) {
    if (context.group.max_of(fields.weights.size()) == 0) {
      return static_cast<double>(context.group.sum_of(fields.rows));
    }
    return weighted(context, fields, CountRow{}, stand_in, stand_in);
  }

 private:
  Buffer<double> terms_;
};

}  // namespace hornbeam
