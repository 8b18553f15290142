#pragma once

#include <vector>

#include "matrix/matrix.h"
#include "train/objective.h"
#include "tuning/fit_options.h"

namespace hornbeam {

// The rows to train on, with what the defaults are chosen from.
struct Examples {
  // The values lie on the host, and no row has weight 0.
  Examples(MatrixContent given, const Params& params, int threads, ObjectiveFunction custom = {});

  const Schema& schema() const { return content.schema; }
  const Table& table() const { return std::get<Table>(content.rows); }
  int64_t rows() const { return fields.rows; }

  // Relative to the mean weight.
  double weight(int64_t row) const {
    return fields.weights.empty() ? 1 : fields.weights.data()[row] / mean_weight;
  }

  // What a row's label says of it, as a plane for each target: the label itself or, for a survival
  // time, which may be censored, the gradient before any tree.
  std::span<const float> signal() const {
    return residuals.empty() ? std::span<const float>(fields.labels.data(), fields.labels.size())
                             : residuals;
  }

  MatrixContent content;
  RowFields fields;
  int32_t classes = 0;  // 0 unless the label is a class
  int32_t outputs = 1;
  std::vector<float> base_score;  // empty where base margins take its place
  double mean_weight = 1;
  double mean_hessian = 1;     // before any tree
  ObjectiveFunction function;  // in place of the objective; may be empty
  std::vector<float> residuals;
};

// A plane for each output, from `margins` laid out likewise.
std::vector<GradientPair> gradients_at(const Examples& examples, const Params& params,
                                       std::span<const float> margins, int threads);

}  // namespace hornbeam
