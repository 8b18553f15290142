#include "booster/combined_matrix.h"

#include "compute/array_kernel.h"
#include "ingest/conform.h"
#include "model/combined_columns.h"
#include "model/tree_columns.h"

namespace hornbeam {

void require_combinable_columns(const MatrixContent& content) {
  if (can_combine_columns(content)) return;
  throw InputError("training with ", Combination::kName, " needs a dense DMatrix in memory, not ",
                   content.sparse          ? "sparse data"
                   : content.paging.budget ? "paged data"
                                           : "a QuantileDMatrix, which keeps only bins");
}

std::unique_ptr<Matrix> with_combined_columns(const MatrixContent& content, const Model& model,
                                              int threads) {
  const Table own = conform(content.table(), model.schema, content.match_rules());
  const std::unique_ptr<Backend> backend = make_backend(device_of(own), threads);
  Memory& memory = backend->memory();
  const int64_t rows = own.rows();
  const int32_t width = model.tree_columns();
  const Buffer<float> planes(memory, rows * width);
  for (int64_t first = 0; const Batch& batch : own.batches) {
    backend->copy_columns(batch, planes.data() + first, rows);
    first += batch.rows;
  }
  std::vector<FillCombinations::Column> columns;
  for (int32_t index = model.schema.columns; const Derivation& each : model.derivations) {
    columns.push_back({std::get<Combination>(each.rule), {}, index++});
    std::ranges::copy(each.sources, columns.back().sources);
  }
  const auto on_device = Buffer<FillCombinations::Column>::from_host(memory, columns);
  backend->arrays().run(FillCombinations{on_device.data(), rows, {planes.data(), width, rows}},
                        rows * on_device.size());
  memory.synchronize();

  MatrixContent combined = content;
  combined.schema = {
      .columns = width, .types = model.schema.types, .categories = model.schema.categories};
  if (!combined.schema.types.empty()) combined.schema.types.resize(width, "float");
  if (!combined.schema.categories.empty()) combined.schema.categories.resize(width);
  combined.rows = Table{combined.schema, {view_planes(planes, rows, width)}};
  return std::make_unique<Matrix>(std::move(combined));
}

Params params_with_combined_columns(const Params& params, const Model& model) {
  Params widened = params;
  for (int32_t column = model.schema.columns; const Derivation& each : model.derivations) {
    if (!constraints_allow(params, each.sources)) {
      throw InputError("the model has ", Combination::kName, ", and a split on one would break ",
                       "monotone_constraints or interaction_constraints");
    }
    allow_interactions(params, each.sources, column++, widened);
  }
  return widened;
}

std::vector<float> weights_with_combined_columns(std::span<const float> given,
                                                 const Translation& to_data, const Model& model) {
  if (given.empty()) return {};
  std::vector<float> weights(model.schema.columns);
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    const int32_t position = to_data ? to_data->position_of(column) : column;
    if (position >= 0) weights[column] = given[position];
  }
  for (const Derivation& each : model.derivations) {
    float sum = 0;
    for (const int32_t source : each.sources) sum += weights[source];
    weights.push_back(sum / static_cast<float>(each.sources.size()));
  }
  return weights;
}

void adopt_combinations(const Params& params, Model& model) {
  if (params.is_linear() && params.combines_columns())
    throw InputError("column_sums, column_differences and column_ratios need trees, not gblinear");
  const std::vector<Derivation> wanted = combinations_in(params, model.schema);
  if (!model.has_learnt()) {
    model.derivations = wanted;
  } else if (params.combines_columns() && wanted != model.derivations) {
    throw InputError("column_sums, column_differences and column_ratios must stay as they were in ",
                     "the model's first round");
  }
}

}  // namespace hornbeam
