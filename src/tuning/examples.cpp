#include "tuning/examples.h"

#include <algorithm>

#include "api/matrix_export.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

MatrixContent without_weightless_rows(MatrixContent content, const Environment& environment) {
  const Buffer<float> weights = content.fields.on(host_memory()).weights;
  std::vector<int64_t> counting;
  for (int64_t row = 0; row < weights.size(); ++row) {
    if (weights.data()[row] > 0) counting.push_back(row);
  }
  if (std::ssize(counting) == weights.size()) return content;
  if (counting.empty()) throw InputError("every weight in the training data is zero");
  return *slice_rows(content, counting, environment)->content();
}

int32_t classes_of(const Params& params, const RowFields& fields) {
  if (params.objective.starts_with("multi:")) return params.num_class;
  return params.objective.starts_with("binary:") && fields.label_columns == 1 ? 2 : 0;
}

}  // namespace

MatrixContent raw_content_on_host(const Matrix& matrix) {
  MatrixContent content = *matrix.content();
  if (!content.has_raw_values() || content.paging.budget) {
    throw InputError("choosing parameters needs the values themselves, in memory: ",
                     "use train for a matrix that is binned or paged");
  }
  content.rows = move_copied_table(std::get<Table>(content.rows), host_memory());
  return content;
}

Examples::Examples(const Matrix& matrix, const Params& params, const Environment& environment)
    : content(raw_content_on_host(matrix)) {
  if (content.fields.rows() == 0) throw InputError("the training data has no rows");
  if (content.schema.columns == 0) throw InputError("the training data has no columns");
  const std::unique_ptr<Backend> backend = make_backend(Device(), environment.threads);
  const Context context{*backend, single_process()};
  const std::unique_ptr<Objective> objective = make_objective(params);
  // Before any row is left out, so that a message names the user's row.
  objective->check(context, content.fields.on(host_memory()));
  content = without_weightless_rows(std::move(content), environment);
  fields = content.fields.on(host_memory());
  classes = classes_of(params, fields);
  outputs = objective->outputs(fields.label_columns);
  mean_weight = total_weight(context, fields) / static_cast<double>(rows());

  const std::vector<float> estimate = objective->estimate_base_score(context, fields);
  base_score =
      params.base_score.empty() && params.boost_from_average ? estimate : params.base_score;
  const std::vector<float> intercepts = objective->to_margin(estimate);
  std::vector<float> margins;
  for (const float intercept : intercepts) margins.insert(margins.end(), rows(), intercept);
  double hessians = 0;
  for (const GradientPair pair : gradients_at(*this, params, margins, environment.threads)) {
    hessians += pair.hessian;
  }
  mean_hessian = hessians / static_cast<double>(margins.size());
}

std::vector<GradientPair> gradients_at(const Examples& examples, const Params& params,
                                       std::span<const float> margins, int threads) {
  const std::unique_ptr<Backend> backend = make_backend(Device(), threads);
  const Buffer<float> padded = Buffer<float>::from_host(host_memory(), margins);
  const Buffer<GradientPair> gradients(host_memory(), padded.size());
  make_objective(params)->gradients({*backend, single_process()}, examples.fields, padded.data(), 0,
                                    gradients.data());
  return gradients.to_host();
}

}  // namespace hornbeam
