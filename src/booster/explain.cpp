#include "booster/explain.h"

#include "booster/explain_call.h"
#include "matrix/matrix.h"
#include "predict/explain/explainer.h"

namespace hornbeam {

Prediction explain(Booster& booster, RowsToExplain rows, std::optional<RowsToExplain> background,
                   const ExplainOptions& options, const Environment& environment) {
  if (background && options.approximate) {
    throw InputError("approximate contributions take no background");
  }
  if (!booster.info()->linear_weights.empty())
    return explain_linear(booster, rows, background, options, environment);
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

  return {explainer->explain(*kernels, request, home_of(rows)),
          explanation_shape(request.rows.count(), outputs, schema->columns, options)};
}

std::vector<int64_t> explanation_shape(int64_t rows, int32_t outputs, int32_t columns,
                                       const ExplainOptions& options) {
  std::vector<int64_t> shape{rows};
  if (outputs > 1 || options.strict_shape) shape.push_back(outputs);
  shape.insert(shape.end(), options.interactions ? 2 : 1, columns + int64_t{1});
  return shape;
}

std::unique_ptr<ExplainKernels> explain_kernels_for(RowsToExplain rows, const Params& params,
                                                    const Environment& environment) {
  Matrix* const* matrix = std::get_if<Matrix*>(&rows);
  if (matrix != nullptr && (*matrix)->content()->by_column &&
      (environment.communicator().size() > 1 || (*matrix)->content()->share)) {
    throw InputError("explanations need whole rows, but the data is split by column");
  }
  return make_explain_kernels(device_for_rows_in(home_of(rows), params.device),
                              params.nthread == 0 ? environment.threads : params.nthread);
}

HeldRows::HeldRows(RowsToExplain rows, Memory& memory, const InputReader& inputs, bool by_name) {
  if (const auto* table = std::get_if<const Table*>(&rows)) {
    rows_ = **table;
    schema_ = (*table)->schema;
    rules_ = {by_name, (*table)->is_sparse()};
  } else {
    matrix_.emplace(*std::get<Matrix*>(rows));
    check_matrix_follows(inputs.rules(), inputs.columns(), *content());
    rows_ = matrix_->matrix.rows_for(*matrix_->content, memory);
    schema_ = content()->schema;
    rules_ = content()->match_rules(by_name);
  }
  Table* table = std::get_if<Table>(&rows_);
  if (table == nullptr || inputs.rules().empty()) return;
  *table = inputs.read({schema_, table->batches}, by_name);
  schema_ = table->schema;
}

MatchedRows HeldRows::matched_to(const KnownSchema& model) const {
  return match_rows(model, borrow(rows_), schema_, rules_);
}

}  // namespace hornbeam
