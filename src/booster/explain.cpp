#include "booster/explain.h"

#include "booster/explain_call.h"
#include "predict/explain/explainer.h"

namespace hornbeam {

Prediction explain(Booster& booster, RowsToExplain rows, std::optional<RowsToExplain> background,
                   const ExplainOptions& options, const Environment& environment) {
  if (background && options.approximate) {
    throw InputError("approximate contributions take no background");
  }
  const std::unique_ptr<ExplainKernels> kernels =
      explain_kernels_for(rows, booster.params(), environment);
  Memory& memory = kernels->memory();
  const std::shared_ptr<const Explainer> explainer = booster.explainer_for(memory);
  const KnownSchema& schema = explainer->known();
  const int32_t outputs = explainer->outputs();

  const InputReader inputs = booster.input_reader();

  // In this order, the rows' budget is the current one.
  std::optional<HeldRows> held_background;
  if (background) held_background.emplace(*background, memory, inputs, options.by_name);
  const HeldRows held(rows, memory, inputs, options.by_name);
  ExplainRequest request{.rows = held.matched_to(schema),
                         .approximate = options.approximate,
                         .interactions = options.interactions,
                         .trees = explainer->trees_of(options.first_round, options.end_round)};
  if (background) request.background = held_background->matched_to(schema);
  if (held.content() != nullptr) {
    const FloatField base = held.content()->fields.floats("base_margin");
    if (!base.planes.empty()) check_base_margin_columns(base.columns, outputs);
    request.base_margins = base.planes.on(memory);
  }

  Prediction result{explainer->explain(*kernels, request, home_of(rows)), {request.rows.count()}};
  if (outputs > 1 || options.strict_shape) result.shape.push_back(outputs);
  result.shape.insert(result.shape.end(), options.interactions ? 2 : 1, schema->columns + 1L);
  return result;
}

}  // namespace hornbeam
