#include "booster/training_cache.h"

#include <algorithm>

#include "model/tree_columns.h"
#include "predict/row_reader.h"
#include "train/growing/column_split.h"
#include "train/rows/field_checks.h"

namespace hornbeam {
namespace {

Translation to_data(const Model& model, const MatrixContent& content) {
  return translation_of(match_schema(model.schema, content.whole_schema(), content.match_rules()));
}

// Later trees may read any column, but not one whose categories are unknown and have never
// mattered.
Schema schema_to_evaluate(const Model& model) {
  if (model.schema.types.empty()) return model.schema;
  Schema schema = schema_in_use(model);
  for (int32_t column = 0; column < schema.columns; ++column) {
    if (schema.is_categorical(column) && dictionary_of(schema, column) == nullptr) continue;
    schema.blank[column] = model.schema.is_blank(column);
  }
  return schema;
}

void check_some_row_counts(const Context& context, const RowFields& fields) {
  if (context.group.sum_of(fields.rows) == 0) throw InputError("the training data has no rows");
  const Buffer<float>& weights = fields.weights.empty() ? fields.query_weights : fields.weights;
  const bool counts =
      weights.empty() ? fields.rows > 0
                      : context.arrays().find_outside(weights.data(), weights.size(), {0, 0}) >= 0;
  if (!context.group.any(counts)) throw InputError("every weight in the training data is zero");
}

std::vector<std::unique_ptr<Metric>> make_metrics(const Params& params,
                                                  const Objective& objective) {
  std::vector<std::unique_ptr<Metric>> metrics;
  metrics.reserve(params.eval_metric.size());
  for (const std::string& name : params.eval_metric) metrics.push_back(make_metric(name, params));
  if (metrics.empty() && !params.disable_default_eval_metric) {
    metrics.push_back(make_metric(objective.default_metric(), params));
  }
  return metrics;
}

}  // namespace

std::unique_ptr<const ColumnWalker> column_walker_for(const MatrixContent& content,
                                                      const Model& model, Device device,
                                                      const Environment& environment) {
  if (!content.share) return nullptr;
  const auto refuse = [](const auto& what) {
    throw InputError("data that is split by column cannot be used with ", what);
  };
  if (model.is_linear()) refuse("booster=gblinear");
  if (!model.derivations.empty()) refuse(model.derivations.front().wording().name);
  if (!model.inputs.empty())
    refuse("a model that has its own missing marker or other rules for reading values");
  return std::make_unique<ColumnWalker>(environment.communicator(),
                                        make_explain_kernels(device, environment.threads),
                                        content.share->first_column, content.schema.columns);
}

TrainingCache::TrainingCache(Device device, Environment environment)
    : environment_(std::move(environment)), backend_(make_training_backend(device, environment_)) {}

bool TrainingCache::suits(Device device, Environment environment) const {
  environment.rows_on_host |= environment_.rows_on_host;  // they would not fit next time either
  return device == backend_->tree_memory().device() && environment == environment_;
}

Context TrainingCache::context_of(const Entry& entry) const {
  Communicator& group = environment_.communicator();
  return entry.by_column ? Context{*backend_, single_process(), group} : Context{*backend_, group};
}

TrainingCache::Entry* TrainingCache::find(const MatrixInUse& data) {
  for (Entry& entry : entries_) {
    if (entry.content.lock() == data.content) return &entry;
  }
  return nullptr;
}

TrainingCache::Entry& TrainingCache::entry_for(const MatrixInUse& data, const Model& model) {
  entries_.remove_if([](const Entry& entry) { return entry.content.expired(); });
  if (Entry* known = find(data)) return *known;
  const MatrixContent& content = *data.content;
  if (auto walker = column_walker_for(content, model, backend_->memory().device(), environment_)) {
    SchemaMatch match = match_whole_schema(KnownSchema(schema_to_evaluate(model)),
                                           content.whole_schema(), content.match_rules());
    MarginCache cache(*backend_, data.matrix.rows_for(content, backend_->memory()),
                      content.fields.on(backend_->memory()), translation_of(std::move(match)),
                      std::move(walker));
    return entries_.emplace_back(
        Entry{.content = data.content, .cache = std::move(cache), .by_column = true});
  }
  if (!model.derivations.empty() && keeps_margins(data, model)) {
    std::unique_ptr<Matrix> combined = with_combined_columns(content, model, environment_.threads);
    MarginCache cache(*backend_, combined->rows_for(*combined->content(), backend_->memory()),
                      content.fields.on(backend_->memory()), {});
    return entries_.emplace_back(Entry{data.content, std::move(cache), std::move(combined)});
  }
  StoredRows rows = data.matrix.rows_for(content, backend_->memory());
  MatchedRows matched = match_rows(KnownSchema(schema_to_evaluate(model)), borrow(rows),
                                   content.schema, content.match_rules());
  if (matched.coded) rows = *matched.coded;
  return entries_.emplace_back(Entry{
      data.content, MarginCache(*backend_, std::move(rows), content.fields.on(backend_->memory()),
                                translation_of(std::move(matched.match)))});
}

Trainer& TrainingCache::trainer_for(const MatrixInUse& data, const Params& params,
                                    const Model& model) {
  Entry& entry = entry_for(data, model);
  if (entry.trainer) return *entry.trainer;
  for (Entry& other : entries_) other.trainer.reset();

  const MatrixContent& content = *data.content;
  const Context context = context_of(entry);
  check_some_row_counts(context, entry.cache.fields());
  if (!model.derivations.empty()) require_combinable_columns(content);
  std::vector<float> weights = content.share
                                   ? content.share->feature_weights
                                   : content.fields.floats("feature_weights").planes.to_host();
  std::optional<GrowingSet> growing;
  if (const RoundPlan plan(params); plan.grows() && entry.combined) {
    growing = GrowingSet{entry.combined->binned_for(*entry.combined->content(), *backend_,
                                                    plan.max_bin, environment_),
                         weights_with_combined_columns(weights, to_data(model, content), model)};
  } else if (plan.grows() && !params.is_linear()) {
    growing = GrowingSet{.feature_weights = std::move(weights),
                         .to_data = to_data(model, content),
                         .to_model = translation_of(match_back(model.schema, content.whole_schema(),
                                                               content.match_rules()))};
    growing->binned = data.matrix.binned_for(content, *backend_, plan.max_bin, environment_);
    if (const ColumnShare* share = content.share.get()) {
      growing->binned = among_all_columns(context.column_group, std::move(growing->binned),
                                          share->first_column, share->whole.columns);
    }
  }
  entry.trainer = std::make_unique<Trainer>(context, params_with_combined_columns(params, model),
                                            model, entry.cache, std::move(growing));
  return *entry.trainer;
}

Scores TrainingCache::evaluate(const MatrixInUse& data, const Params& params, const Model& model,
                               const Objective& objective, const float* margins) {
  Entry& entry = entry_for(data, model);
  const Context context = context_of(entry);
  if (entry.metrics.empty()) {
    const auto training =
        std::ranges::find_if(entries_, [](const Entry& each) { return each.trainer != nullptr; });
    if (training != entries_.end() && context.group.sum_of(entry.cache.fields().rows) > 0) {
      check_base_margins_agree(has_base_margins(context_of(*training), training->cache.fields()),
                               has_base_margins(context, entry.cache.fields()));
    }
    entry.metrics = make_metrics(params, objective);
  }
  if (entry.metrics.empty()) return {};

  const RowFields& fields = entry.cache.fields();
  if (keeps_margins(data, model)) margins = entry.cache.margins_without(model, objective);
  const float* predictions = objective.prepare_for_metrics(backend_->arrays(), margins, fields.rows,
                                                           model.outputs(), predictions_);
  Scores scores;
  for (const std::unique_ptr<Metric>& metric : entry.metrics) {
    scores.push_back(
        {"", metric->name(), metric->evaluate(context, fields, predictions, model.outputs())});
  }
  return scores;
}

Prediction TrainingCache::predict(const MatrixInUse& data, const Model& model,
                                  const Objective& objective, std::span<const int32_t> dropped,
                                  const PredictOptions& options) {
  MarginCache& cache = entry_for(data, model).cache;
  const int64_t rows = cache.fields().rows;
  Buffer<float> margins(backend_->memory(), rows * model.outputs());
  const float* cached = options.training ? cache.margins_without(model, objective, dropped)
                                         : cache.margins(model, objective);
  backend_->memory().copy(margins.data(), cached, margins.bytes());
  return prediction_from(backend_->arrays(), objective, std::move(margins), rows, model.outputs(),
                         options);
}

void TrainingCache::on_trees_changed() {
  for (Entry& entry : entries_) entry.cache.forget();
}

void TrainingCache::on_params_changed() {
  for (Entry& entry : entries_) {
    entry.trainer.reset();
    entry.metrics.clear();
  }
}

}  // namespace hornbeam
