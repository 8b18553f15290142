#include "tuning/examples.h"

#include <utility>

#include "train/rows/row_sums.h"

namespace hornbeam {

Examples::Examples(MatrixContent given, const Params& params, int threads)
    : content(std::move(given)), fields(content.fields.on(host_memory())) {
  const std::unique_ptr<Backend> backend = make_backend(Device(), threads);
  const Context context{*backend, single_process()};
  const std::unique_ptr<Objective> objective = make_objective(params);
  outputs = objective->outputs(fields.label_columns);
  classes = params.traits().classes(outputs);
  mean_weight = total_weight(context, fields) / static_cast<double>(rows());

  const std::vector<float> estimate = objective->estimate_base_score(context, fields);
  const bool estimates = params.base_score.empty() && params.boost_from_average;
  base_score = estimates && fields.base_margins.empty() ? estimate : params.base_score;
  std::vector<float> margins(rows() * outputs);
  start_margins(backend->arrays(), objective->to_margin(estimate), fields, margins.data());
  double hessians = 0;
  for (const GradientPair pair : gradients_at(*this, params, margins, threads)) {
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
