#include "tuning/examples.h"

#include <utility>

#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// The margin at which a function's gradients add up to zero, by bisection. Its scale is unknown.
float balanced_margin(const Examples& examples) {
  std::vector<GradientPair> pairs(examples.rows());
  const auto slope = [&](float margin) {
    examples.function(examples.fields, std::vector(pairs.size(), margin), pairs);
    double sum = 0;
    for (const GradientPair pair : pairs) sum += pair.gradient;
    return sum;
  };
  const float direction = slope(0) > 0 ? -1 : 1;
  float near = 0;
  float far = direction;
  while (direction * slope(far) < 0) {
    near = std::exchange(far, 2 * far);
    if (std::abs(far) > 1e30F) return 0;
  }
  for (int step = 0; step < 20; ++step) {
    const float middle = (near + far) / 2;
    (direction * slope(middle) < 0 ? near : far) = middle;
  }
  return near;
}

}  // namespace

Examples::Examples(MatrixContent given, const Params& params, int threads, ObjectiveFunction custom)
    : content(std::move(given)),
      fields(content.fields.on(host_memory())),
      function(std::move(custom)) {
  const std::unique_ptr<Backend> backend = make_backend(Device(), threads);
  const Context context{*backend, single_process()};
  const std::unique_ptr<Objective> objective = make_objective(params);
  outputs = objective->outputs(fields.label_columns);
  classes = params.traits().classes(outputs);
  mean_weight = total_weight(context, fields) / static_cast<double>(rows());

  std::vector<float> estimate = objective->estimate_base_score(context, fields);
  if (function && outputs == 1 && params.traits().link == Link::kIdentity)
    estimate = {balanced_margin(*this)};
  const bool estimates = params.base_score.empty() && params.boost_from_average;
  base_score = estimates && fields.base_margins.empty() ? estimate : params.base_score;
  std::vector<float> margins(rows() * outputs);
  start_margins(backend->arrays(), objective->to_margin(estimate), fields, margins.data());
  const bool is_survival = params.traits().task == Task::kCox || params.traits().task == Task::kAft;
  double hessians = 0;
  for (const GradientPair pair : gradients_at(*this, params, margins, threads)) {
    hessians += pair.hessian;
    if (is_survival)
      residuals.push_back(static_cast<float>(pair.gradient / weight(std::ssize(residuals))));
  }
  mean_hessian = hessians / static_cast<double>(margins.size());
}

std::vector<GradientPair> gradients_at(const Examples& examples, const Params& params,
                                       std::span<const float> margins, int threads) {
  if (examples.function) {
    std::vector<GradientPair> pairs(margins.size());
    examples.function(examples.fields, margins, pairs);
    return pairs;
  }
  const std::unique_ptr<Backend> backend = make_backend(Device(), threads);
  const Buffer<float> padded = Buffer<float>::from_host(host_memory(), margins);
  const Buffer<GradientPair> gradients(host_memory(), padded.size());
  make_objective(params)->gradients({*backend, single_process()}, examples.fields, padded.data(), 0,
                                    gradients.data());
  return gradients.to_host();
}

}  // namespace hornbeam
