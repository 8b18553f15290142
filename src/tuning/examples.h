#pragma once

#include <vector>

#include "matrix/matrix.h"
#include "train/objective.h"

namespace hornbeam {

// The rows to train on, with what the defaults are chosen from.
struct Examples {
  // The values lie on the host, and no row has weight 0.
  Examples(MatrixContent given, const Params& params, int threads);

  const Schema& schema() const { return content.schema; }
  const Table& table() const { return std::get<Table>(content.rows); }
  int64_t rows() const { return fields.rows; }

  // Relative to the mean weight.
  double weight(int64_t row) const {
    return fields.weights.empty() ? 1 : fields.weights.data()[row] / mean_weight;
  }

  MatrixContent content;
  RowFields fields;
  int32_t classes = 0;  // 0 unless the label is a class
  int32_t outputs = 1;
  std::vector<float> base_score;  // empty where base margins take its place
  double mean_weight = 1;
  double mean_hessian = 1;  // before any tree
};

// A plane for each output, from `margins` laid out likewise.
std::vector<GradientPair> gradients_at(const Examples& examples, const Params& params,
                                       std::span<const float> margins, int threads);

}  // namespace hornbeam
