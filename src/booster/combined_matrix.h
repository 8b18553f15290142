#pragma once

#include "matrix/matrix.h"
#include "model/model.h"
#include "params/params.h"
#include "predict/predictor.h"

// Training a model whose derived columns are all sums or ratios.
namespace hornbeam {

inline bool can_combine_columns(const MatrixContent& content) {
  return content.has_raw_values() && !content.sparse && !content.paging.budget;
}
void require_combinable_columns(const MatrixContent& content);

// The rows in the model's tree columns: its own, in its order and codes, and then the derived ones.
std::unique_ptr<Matrix> with_combined_columns(const MatrixContent& content, const Model& model,
                                              int threads);

// The same parameters for those columns.
Params params_with_combined_columns(const Params& params, const Model& model);

// Likewise for the weights of the data's columns: a derived column has the mean of its sources'.
std::vector<float> weights_with_combined_columns(std::span<const float> given,
                                                 const Translation& to_data, const Model& model);

// Gives a model that has not learnt the derived columns that the parameters name. Throws an
// InputError if they name others than a trained model has.
void adopt_combinations(const Params& params, Model& model);

}  // namespace hornbeam
