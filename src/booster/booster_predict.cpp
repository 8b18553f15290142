#include <numeric>

#include "booster/booster_lock.h"
#include "matrix/matrix.h"
#include "predict/explain/explainer.h"
#include "train/dropout.h"

namespace hornbeam {
namespace {

RowFields base_margins_on(Memory& memory, const MatrixFields& fields) {
  const FloatField base = fields.floats("base_margin");
  return {.rows = fields.rows(),
          .base_margin_columns = base.columns,
          .base_margins = base.planes.on(memory)};
}

}  // namespace

Prediction Booster::predict(Matrix& matrix, const PredictOptions& options,
                            const Environment& environment) {
  if (matrix.content()->by_column) matrix.agree_with_ranks(environment);
  const MatrixInUse data(matrix);
  Prediction result = retry_on_full_gpu(
      environment, [&](const Environment& attempt) { return predict(data, options, attempt); });
  if (data.content->paging.budget) result.values = outside_budget(result.values, host_memory());
  return result;
}

Prediction Booster::predict(const MatrixInUse& data, const PredictOptions& options,
                            const Environment& environment) {
  const MatrixContent& content = *data.content;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<const ColumnWalker> walker;
  int threads = 0;
  {
    const Lock lock(*this, options.training ? Purpose::kChange : Purpose::kRead);
    // A cache scores only whole models that can grow.
    check_matrix_follows(model_.inputs, model_.schema, content);
    const bool suits_cache = TrainingCache::keeps_margins(data, model_) &&
                             options.kind != Predicted::kLeaves && options.first_round == 0 &&
                             (options.end_round == 0 || options.end_round == model_.rounds());
    if (options.training && suits_cache) return predict_for_next_round(data, options, environment);
    const bool cached = suits_cache && options.by_name && !lock.is_nested() && cache_ &&
                        cache_->backend().tree_memory().device() == params_.device &&
                        !environment.rows_on_host && cache_->knows(data);
    if (cached) return cache_->predict(data, model_, apply_pending_params(), {}, options);
    threads = threads_in(environment);
    backend = make_backend(environment.rows_on_host ? Device() : params_.device, threads);
    walker = column_walker_for(content, model_, backend->memory().device(),
                               {threads, environment.group});
  }
  const StoredRows rows = data.matrix.rows_for(content, backend->memory());
  const RowFields fields = base_margins_on(backend->memory(), content.fields);
  const ScoredRows scored{
      borrow(rows), content.whole_schema(), content.match_rules(options.by_name), fields, threads,
      walker.get()};
  return scorer_for(backend->memory(), scored)->predict(*backend, scored, options);
}

Prediction Booster::predict_for_next_round(const MatrixInUse& data, const PredictOptions& options,
                                           const Environment& environment) {
  if (!model_.has_learnt()) adopt_training_data(*data.content, environment);
  const Objective& objective = apply_pending_params();
  std::vector<int32_t> left_out;
  if (RoundPlan(params_).grows()) {
    left_out = choose_dropped_trees(params_, model_);
  } else if (!unrevised_) {
    left_out.resize(model_.trees.size());
    std::iota(left_out.begin(), left_out.end(), 0);
  }
  return cache_for(environment).predict(data, model_, objective, left_out, options);
}

Prediction Booster::predict(const Table& table, const Table* base_margin,
                            const PredictOptions& options, const Environment& environment) {
  std::unique_ptr<Backend> backend;
  int threads = 0;
  {
    const Lock lock(*this, Purpose::kRead);
    threads = threads_in(environment);
    backend = make_backend(device_for_rows_in(table.memory(), params_.device), threads);
  }
  RowFields fields{.rows = table.rows()};
  if (base_margin != nullptr) {
    FieldCollector collector(environment.threads);
    collector.add({{"base_margin", base_margin}}, fields.rows);
    fields = base_margins_on(backend->memory(),
                             collector.replace_in(MatrixFields(fields.rows), table.schema.columns));
  }
  const ScoredRows scored{
      &table, table.schema, {options.by_name, table.is_sparse()}, fields, threads};
  return scorer_for(backend->memory(), scored)->predict(*backend, scored, options);
}

// Where it can, one scorer serves data whose orders and dictionaries vary. For other rows the trees
// are translated.
std::shared_ptr<const Scorer> Booster::scorer_for(Memory& memory, const ScoredRows& data) {
  const Table* const* table = std::get_if<const Table*>(&data.rows);
  const bool conforms = data.walker == nullptr && table != nullptr && !(*table)->is_sparse() &&
                        !(*table)->is_in_file();
  const Lock lock(*this, Purpose::kRead);
  return conforms || !model_.derivations.empty()
             ? scorer_for(memory, {.columns = model_.schema.columns}, {})
             : scorer_for(memory, data.schema, data.rules);
}

// For a model that is not plain. It is not growing, so there is nothing to keep between calls.
Buffer<float> Booster::fresh_margins(Backend& backend, const MatrixInUse& data,
                                     const Environment& environment) {
  const MatrixContent& content = *data.content;
  const int threads = threads_in(environment);
  const auto walker =
      column_walker_for(content, model_, backend.memory().device(), {threads, environment.group});
  check_matrix_follows(model_.inputs, model_.schema, content);
  const StoredRows rows = data.matrix.rows_for(content, backend.memory());
  const RowFields fields = base_margins_on(backend.memory(), content.fields);
  const ScoredRows scored{
      borrow(rows), content.whole_schema(), content.match_rules(), fields, threads, walker.get()};
  return scorer_for(backend.memory(), scored)->margins(backend, scored);
}

std::shared_ptr<const Scorer> Booster::row_scorer() {
  const Lock lock(*this, Purpose::kRead);
  return scorer_for(host_memory(), {.columns = model_.schema.columns}, {});
}

InputReader Booster::input_reader() {
  const Lock lock(*this, Purpose::kRead);
  return {model_.inputs, model_.schema};
}

std::shared_ptr<const Explainer> Booster::explainer_for(Memory& memory) {
  const Lock lock(*this, Purpose::kRead);
  require_columns(model_);
  const Objective& objective = apply_pending_params();
  if (!explainer_ || &explainer_->memory() != &memory) {
    const BudgetScope no_budget(nullptr);
    explainer_ =
        std::make_shared<const Explainer>(memory, model_, whole_intercepts(model_, objective));
  }
  return explainer_;
}

std::shared_ptr<const Scorer> Booster::scorer_for(Memory& memory, const Schema& data,
                                                  MatchRules rules) {
  require_columns(model_);
  apply_pending_params();
  return scorers_.get(memory, model_, objective_, data, rules);
}

}  // namespace hornbeam
