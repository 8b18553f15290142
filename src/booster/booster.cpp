#include "booster/booster.h"

#include <utility>

#include "booster/booster_lock.h"
#include "booster/combined_matrix.h"
#include "model/edits.h"
#include "model/model_params.h"
#include "model/offsets.h"
#include "model/schema.h"
#include "train/model_setup.h"

namespace hornbeam {
namespace {

Buffer<float> gradient_planes(const char* name, const Table& table, Backend& backend, int64_t rows,
                              int32_t outputs) {
  if (table.rows() != rows || (rows > 0 && table.schema.columns != outputs)) {
    throw InputError(name, " has shape (", table.rows(), ", ", table.schema.columns,
                     "), but the rows and the model's outputs need (", rows, ", ", outputs, ")");
  }
  return planes_for(backend, table);
}

// A column's kind decides how its values become ranks, or derived columns.
void check_columns_keep_their_kinds(const Model& model, const Schema& changed) {
  for (const RankedColumn& ranked : model.inputs.ranked) {
    if (!changed.is_categorical(ranked.column)) continue;
    throw InputError("feature_types must keep ", changed.describe(ranked.column),
                     " numeric, because the model ranks its values");
  }
  for (const Derivation& derivation : model.derivations) {
    for (const int32_t source : derivation.sources) {
      const bool categorical = model.schema.is_categorical(source);
      if (changed.is_categorical(source) == categorical) continue;
      throw InputError("feature_types must keep ", changed.describe(source),
                       categorical ? " categorical" : " numeric", ", because ",
                       derivation.wording().name, " are made from it");
    }
  }
}

CategoryEncoding category_encoding(const Params& params) {
  return params.xgboost_version == "3.4" ? CategoryEncoding::kSigned : CategoryEncoding::kUtf8Bytes;
}

void require_training_on_matrices(const Model& model) {
  if (model.trains_on_matrices()) return;
  const auto other = std::ranges::find_if_not(model.derivations, &Derivation::is_combination);
  throw InputError(
      "a model with ", other == model.derivations.end() ? "ranked columns" : other->wording().name,
      " cannot be trained further or refreshed on a float32 matrix: give it to a self-tuning "
      "estimator's ",
      "fit as xgb_model, or fit one with target_statistics=False");
}

}  // namespace

std::unique_ptr<Booster> Booster::copy() {
  const Lock lock(*this, Purpose::kRead);
  auto twin = std::make_unique<Booster>(params_, model_);
  twin->label_columns_ = label_columns_;
  twin->unrevised_ = unrevised_;
  return twin;
}

std::unique_ptr<Booster> Booster::slice(int32_t first_round, int32_t end_round, int32_t step) {
  const Lock lock(*this, Purpose::kRead);
  return std::make_unique<Booster>(params_, slice_rounds(model_, first_round, end_round, step));
}

void Booster::set_params(std::span<const Setting> settings, bool replaces_metrics) {
  const Lock lock(*this, Purpose::kChange);
  Params changed = params_;
  if (replaces_metrics) changed.eval_metric.clear();
  hornbeam::set_params(changed, settings);
  replace_params(std::move(changed));
}

void Booster::load_config(std::string_view json) {
  const Lock lock(*this, Purpose::kChange);
  Params changed = params_;
  hornbeam::load_config(json, changed);
  replace_params(std::move(changed));
}

void Booster::replace_params(Params params) {
  // Schedules change the learning rate every round, and nothing that is kept depends on it.
  params_.learning_rate = params.learning_rate;
  params_.linear_learning_rate = params.linear_learning_rate;
  if (params == params_) return;
  if (params.process_type != params_.process_type) unrevised_.reset();
  params_ = std::move(params);
  objective_.reset();
  drop_snapshots();
  if (cache_) cache_->on_params_changed();
}

std::string Booster::save_config() {
  const Lock lock(*this, Purpose::kRead);
  if (model_.schema.columns > 0) apply_pending_params();
  return hornbeam::save_config(params_, model_);
}

Params Booster::params() {
  const Lock lock(*this, Purpose::kRead);
  return params_;
}

void Booster::set_model(Model model) {
  const Lock lock(*this, Purpose::kChange);
  Params restored = params_;
  restore_params(model, restored);
  restored.base_score.clear();
  params_ = std::move(restored);
  model_ = std::move(model);
  label_columns_ = 1;
  unrevised_.reset();
  drop_cached_state();
}

std::string Booster::write_model(ModelFormat format) {
  const Lock lock(*this, Purpose::kRead);
  require_columns(model_);
  apply_pending_params();
  return hornbeam::write_model(model_, format, category_encoding(params_));
}

void Booster::save_model(const std::filesystem::path& path) {
  const Lock lock(*this, Purpose::kRead);
  require_columns(model_);
  apply_pending_params();
  hornbeam::save_model(model_, path, category_encoding(params_));
}

void Booster::set_attribute(const std::string& name, const std::optional<std::string>& value) {
  const Lock lock(*this, Purpose::kRead);
  if (value) {
    model_.attributes[name] = *value;
  } else {
    model_.attributes.erase(name);
  }
}

void Booster::set_missing(float marker) {
  const Lock lock(*this, Purpose::kChange);
  model_.inputs.missing = is_missing(marker) ? std::nullopt : std::make_optional(marker);
  drop_cached_state();
}

void Booster::set_feature_names(std::vector<std::string> names) {
  const Lock lock(*this, Purpose::kChange);
  model_.schema = with_names(model_.schema, std::move(names));
  drop_cached_state();
}

void Booster::set_feature_types(std::vector<std::string> types) {
  const Lock lock(*this, Purpose::kChange);
  Schema changed = with_types(model_.schema, std::move(types));
  check_columns_keep_their_kinds(model_, changed);
  model_.schema = std::move(changed);
  drop_cached_state();
}

void Booster::drop_snapshots() {
  scorers_.reset();
  explainer_.reset();
  info_.reset();
}

void Booster::drop_cached_state() {
  objective_.reset();
  drop_snapshots();
  cache_.reset();
}

void Booster::take_shape_of(Matrix& matrix, const Environment& environment) {
  const Lock lock(*this, Purpose::kChange);
  if (model_.schema.columns > 0) return;
  matrix.agree_with_ranks(environment);
  adopt_training_data(*matrix.content(), environment);
}

std::shared_ptr<const ModelInfo> Booster::info() {
  const Lock lock(*this, Purpose::kRead);
  if (info_) return info_;
  try {
    if (model_.schema.columns > 0) apply_pending_params();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    // The parameters may be half set. The first call that needs them reports what is wrong.
  }
  return info_ = std::make_shared<const ModelInfo>(model_, params_.traits());
}

int32_t Booster::rounds() {
  const Lock lock(*this, Purpose::kRead);
  return model_.rounds();
}

void Booster::inspect(const std::function<void(const Model&)>& read) {
  const Lock lock(*this, Purpose::kRead);
  read(model_);
}

const Objective& Booster::apply_pending_params() {
  if (!objective_) {
    std::unique_ptr<Objective> objective = make_objective(params_);
    apply_params(params_, *objective, label_columns_, model_);
    objective_ = std::move(objective);
  }
  return *objective_;
}

void Booster::adopt_training_data(const MatrixContent& content, const Environment& environment) {
  Communicator& group = environment.communicator();
  const int32_t columns = content.whole_schema().columns;
  if (group.max_of(columns) != group.min_of(columns)) {
    throw InputError("the ranks' training data have different numbers of columns");
  }
  if (columns == 0) throw InputError("the training data has no columns");
  const int64_t label_columns = group.max_of(std::max(content.fields.floats("label").columns, 1));
  if (!model_.has_learnt() && label_columns != label_columns_) {
    label_columns_ = static_cast<int32_t>(label_columns);
    drop_cached_state();
  }
  const Schema before = model_.schema;
  const std::vector<Derivation> derivations_before = model_.derivations;
  adopt_schema(content.whole_schema(), content.match_rules(), model_);
  adopt_combinations(params_, model_);
  if (model_.schema != before || model_.derivations != derivations_before) drop_cached_state();
}

void Booster::update(Matrix& matrix, const Environment& environment) {
  retry_on_full_gpu(environment, [&](const Environment& attempt) {
    train_round(matrix, nullptr, nullptr, attempt);
  });
}

void Booster::boost(Matrix& matrix, const Table& gradients, const Table& hessians,
                    const Environment& environment) {
  retry_on_full_gpu(environment, [&](const Environment& attempt) {
    train_round(matrix, &gradients, &hessians, attempt);
  });
}

void Booster::train_round(Matrix& matrix, const Table* gradients, const Table* hessians,
                          const Environment& environment) {
  const Lock lock(*this, Purpose::kChange);
  const Caller caller = current_caller(params_.verbosity == 0);
  const CallerScope scope(caller);
  require_training_on_matrices(model_);
  matrix.agree_with_ranks(environment);
  const MatrixInUse data(matrix);
  // Only the first round on a matrix changes more than it appends, so only it needs a way back.
  std::optional<Model> before;
  const std::shared_ptr<const Model> unrevised_before = unrevised_;
  const int32_t label_columns_before = label_columns_;
  if (!cache_for(environment).trains_on(data)) before = model_;
  try {
    if (before) {
      model_.attributes.erase(kIntervalsAttribute);
      if (!model_.is_plain()) {
        fold_offsets_into_trees(model_);
        model_.inputs = {};
        drop_cached_state();
      }
      adopt_training_data(*data.content, environment);
      apply_pending_params();
      if (!RoundPlan(params_).grows()) begin_revising();
    }
    TrainingCache& cache = cache_for(environment);
    std::optional<GivenGradients> given;
    if (gradients != nullptr) {
      const int64_t rows = data.content->fields.rows();
      given = {gradient_planes("grad", *gradients, cache.backend(), rows, model_.outputs()),
               gradient_planes("hess", *hessians, cache.backend(), rows, model_.outputs())};
    }
    Trainer& trainer = cache.trainer_for(data, params_, model_);
    const GivenGradients* custom = given ? &*given : nullptr;
    if (unrevised_) {
      trainer.revise_round(params_, custom, *unrevised_, model_);
    } else {
      trainer.grow_round(params_, custom, model_);
    }
    drop_snapshots();
  } catch (...) {
    if (before) model_ = std::move(*before);
    unrevised_ = unrevised_before;
    label_columns_ = label_columns_before;
    drop_cached_state();
    throw;
  }
}

// As in XGBoost, the model starts again with no trees and gets one round back at each update.
void Booster::begin_revising() {
  if (unrevised_) {
    if (unrevised_->schema == model_.schema) return;
    auto widened = std::make_shared<Model>(*unrevised_);
    adopt_schema(model_.schema, {}, *widened);
    unrevised_ = std::move(widened);
    return;
  }
  unrevised_ = std::make_shared<const Model>(model_);
  model_.trees.clear();
  model_.tree_outputs.clear();
  model_.tree_weights.clear();
  model_.round_starts = {0};
  if (cache_) cache_->on_trees_changed();
}

Scores Booster::evaluate(Matrix& matrix, const Environment& environment) {
  const Lock lock(*this, Purpose::kChange);
  const Caller caller = current_caller(params_.verbosity == 0);
  const CallerScope scope(caller);
  require_columns(model_);
  const Objective& objective = apply_pending_params();
  matrix.agree_with_ranks(environment);
  return retry_on_full_gpu(environment, [&](const Environment& attempt) {
    TrainingCache& cache = cache_for(attempt);
    const MatrixInUse data(matrix);
    if (TrainingCache::keeps_margins(data, model_))
      return cache.evaluate(data, params_, model_, objective);
    const Buffer<float> margins = fresh_margins(cache.backend(), data, attempt);
    return cache.evaluate(data, params_, model_, objective, margins.data());
  });
}

std::vector<float> Booster::current_margins(Matrix& matrix, const Environment& environment) {
  const Lock lock(*this, Purpose::kChange);
  const Objective& objective = apply_pending_params();
  if (matrix.content()->by_column) matrix.agree_with_ranks(environment);
  return retry_on_full_gpu(environment, [&](const Environment& attempt) {
    TrainingCache& cache = cache_for(attempt);
    const MatrixInUse data(matrix);
    std::vector<float> planes(data.content->fields.rows() * model_.outputs());
    cache.backend().memory().copy(planes.data(), cache.margins(data, model_, objective),
                                  planes.size() * sizeof(float));
    return planes;
  });
}

void Booster::reset() {
  const Lock lock(*this, Purpose::kChange);
  unrevised_.reset();
  drop_cached_state();
}

TrainingCache& Booster::cache_for(const Environment& environment) {
  Environment wanted = environment;
  wanted.threads = threads_in(environment);
  if (!cache_ || !cache_->suits(params_.device, wanted)) {
    cache_.reset();
    cache_ = std::make_unique<TrainingCache>(params_.device, std::move(wanted));
  }
  return *cache_;
}

int Booster::threads_in(const Environment& environment) const {
  return params_.nthread == 0 ? environment.threads : params_.nthread;
}

}  // namespace hornbeam
