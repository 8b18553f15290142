#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// How far labels lie from a model's predictions. A row's error is measured in units of its spread,
// which is the width at its prediction times the exponential of the trees' sum.
struct IntervalRecord {
  std::vector<double> predictions;  // ascending
  std::vector<double> widths;       // at each of those
  std::vector<Tree> trees;          // on the model's own and derived columns
  std::vector<double> errors;       // evenly spaced quantiles, from the lowest to the highest
  int64_t rows = 0;                 // held out, that the errors come from
  bool is_positive = false;         // whether no label can be negative

  double width_at(double prediction) const;

  // The errors between which this share of new rows' errors lie. Throws an InputError if too few
  // rows were held out to tell.
  std::pair<double, double> error_range(double coverage) const;

  // A model whose margin is the trees' sum, and which reads rows as `owner` does.
  Model spread_model(const Model& owner) const;
};

// As the attribute kIntervalsAttribute, which XGBoost carries along.
void store_intervals(const IntervalRecord& record, Model& model);

// Throws an InputError if the model has none, or has changed since.
IntervalRecord stored_intervals(const Model& model);

}  // namespace hornbeam
