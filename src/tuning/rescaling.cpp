#include "tuning/rescaling.h"

#include <algorithm>

#include "tuning/input_choice.h"

namespace hornbeam {
namespace {

Params params_from(std::span<const Setting> settings) {
  Params params;
  set_params(params, settings);
  return params;
}

}  // namespace

Rescaling::Rescaling(const GivenRows& sample, std::span<const Setting> settings, bool portable)
    : Rescaling(sample, params_from(settings), portable) {}

Rescaling::Rescaling(const GivenRows& sample, const Params& params, bool portable)
    : inputs_({.ranked = choose_ranked_columns(*sample.features, params, portable, params.nthread)},
              sample.features->schema) {
  const LabelForm form = label_form_of(params.objective);
  // These read the labels as they are given.
  const bool needs_origin = !params.base_score.empty() || !params.boost_from_average ||
                            !std::ranges::all_of(params.eval_metric, ignores_origin);
  if (form.kind == LabelForm::Kind::kLocation && !needs_origin) {
    scale_.emplace(Labels::from(sample.fields, form), params, false);
  }
}

void Rescaling::restore(Model& model) const {
  if (scale_) scale_->restore(model);
  model.inputs = inputs_.rules();
  drop_unused_edges(model);
}

}  // namespace hornbeam
