#include "tuning/rescaling.h"

#include <algorithm>
#include <utility>

#include "train/metric.h"
#include "tuning/input_choice.h"
#include "tuning/outliers.h"

namespace hornbeam {
namespace {

Params params_from(std::span<const Setting> settings) {
  Params params;
  set_params(params, settings);
  return params;
}

}  // namespace

bool may_move_origin(const Params& params) {
  // These read the labels as they are given, and a linear model has no offsets.
  const bool needs_origin = params.is_linear() || !params.base_score.empty() ||
                            !params.boost_from_average ||
                            !std::ranges::all_of(params.eval_metric, ignores_origin);
  return params.traits().scaling == Scaling::kLocation && !needs_origin;
}

Rescaling::Rescaling(const GivenRows& sample, std::span<const Setting> settings, bool portable)
    : Rescaling(sample, params_from(settings), portable) {}

Rescaling::Rescaling(const GivenRows& sample, const Params& params, bool portable)
    : scaling_(params.traits().scaling),
      inputs_({.ranked = choose_ranked_columns(*sample.features, params,
                                               portable || params.is_linear(), params.nthread)},
              sample.features->schema) {
  if (may_move_origin(params))
    scale_.emplace(Labels::from(sample.fields, scaling_), params, scaling_, false);
}

std::optional<double> Rescaling::lone_outlier(std::vector<double> labels) const {
  if (scaling_ == Scaling::kFixed) return std::nullopt;
  const Labels all{std::ssize(labels), 1, std::move(labels)};
  const std::optional<Outliers> found = find_outliers(all);
  if (!found || found->rows.size() > 1) return std::nullopt;
  return all.values[found->rows.front()];
}

void Rescaling::restore(Model& model) const {
  if (scale_) scale_->restore(model);
  model.inputs = inputs_.rules();
  drop_unused_edges(model);
}

}  // namespace hornbeam
