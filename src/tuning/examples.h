#pragma once

#include <vector>

#include "api/matrix.h"
#include "train/objective.h"

namespace hornbeam {

// The rows that count, on the host, with what the defaults are chosen from.
struct Examples {
  // Leaves out rows of weight 0. Throws an InputError for labels that the objective cannot take,
  // and for a matrix that is binned or paged.
  Examples(const Matrix& matrix, const Params& params, const Environment& environment);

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
  std::vector<float> base_score;
  double mean_weight = 1;
  double mean_hessian = 1;  // before any tree
};

// The same matrix with its values on the host. Throws an InputError if it is binned or paged.
MatrixContent raw_content_on_host(const Matrix& matrix);

// A plane for each output, from `margins` laid out likewise.
std::vector<GradientPair> gradients_at(const Examples& examples, const Params& params,
                                       std::span<const float> margins, int threads);

}  // namespace hornbeam
