#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "booster/training_cache.h"
#include "model/model_file.h"
#include "model/model_info.h"
#include "params/settings.h"

namespace hornbeam {

class Explainer;  // predict/explain/explainer.h

// A model with its parameters: XGBoost's Booster. Any number of threads may share one. Predictions
// run side by side, and other calls take turns. A call that throws leaves the model as it was.
class Booster {
 public:
  Booster() = default;
  Booster(Params params, Model model) : params_(std::move(params)), model_(std::move(model)) {}

  std::unique_ptr<Booster> copy();
  std::unique_ptr<Booster> slice(int32_t first_round, int32_t end_round, int32_t step);

  // Parameters are checked one by one here, and against each other when they are next used.
  void set_params(std::span<const Setting> settings, bool replaces_metrics = false);
  void load_config(std::string_view json);
  std::string save_config();
  Params params();

  void set_model(Model model);
  std::string write_model(ModelFormat format);
  void save_model(const std::filesystem::path& path);

  void set_attribute(const std::string& name, const std::optional<std::string>& value);
  // Sets the value that the model reads as missing in any data. NaN removes it.
  void set_missing(float marker);
  void set_feature_names(std::vector<std::string> names);
  void set_feature_types(std::vector<std::string> types);

  // Gives a model that has no columns yet those of the matrix, and its number of outputs.
  void take_shape_of(Matrix& matrix, const Environment& environment);

  std::shared_ptr<const ModelInfo> info();
  int32_t rounds();

  // Calls `read` with the model while nothing can change it. Its trees, schema and attributes are
  // current; the rest may not follow the latest parameters yet.
  void inspect(const std::function<void(const Model&)>& read);

  // Adds one round. Both are collective. The tables have a column for each output. A model that
  // is not portable is refused. Any other becomes plain, as the matrix has its own rules.
  void update(Matrix& matrix, const Environment& environment);
  void boost(Matrix& matrix, const Table& gradients, const Table& hessians,
             const Environment& environment);

  // Collective.
  Scores evaluate(Matrix& matrix, const Environment& environment);

  // For a plain model that is growing: a plane per output, on the host. Each call adds only the
  // trees that are new since the last.
  std::vector<float> current_margins(Matrix& matrix, const Environment& environment);

  // The result for a matrix with a budget lies on the host, and is not counted against it. For one
  // that is split by column the call is collective, and every rank gets the result.
  Prediction predict(Matrix& matrix, const PredictOptions& options, const Environment& environment);

  // Rows that lie on a GPU are scored there. `base_margin` may be null.
  Prediction predict(const Table& table, const Table* base_margin, const PredictOptions& options,
                     const Environment& environment);

  // Scores one row on the calling thread, whatever the device. `row` has a value for each of the
  // model's columns, in order: NaN if missing, and a category as its code in the model's schema.
  // `out` has room for the model's outputs, or for a leaf of each tree. Returns how many values it
  // was given. Allocates only in the first call after the model changes.
  int32_t predict_row(std::span<const float> row, const PredictOptions& options,
                      std::span<float> out) {
    return row_scorer()->predict_row(row, options, out);
  }

  // What predict_row uses. It keeps today's model, and threads share it without taking turns.
  std::shared_ptr<const Scorer> row_scorer();

  // The model as it is now, for the functions of explain.h.
  std::shared_ptr<const Explainer> explainer_for(Memory& memory);

  InputReader input_reader();

  // Frees what is kept between rounds.
  void reset();

 private:
  class Lock;

  void replace_params(Params params);
  void drop_snapshots();
  void drop_cached_state();
  const Objective& apply_pending_params();
  void adopt_training_data(const MatrixContent& content, const Environment& environment);
  void train_round(Matrix& matrix, const Table* gradients, const Table* hessians,
                   const Environment& environment);
  void begin_revising();
  Prediction predict(const MatrixInUse& data, const PredictOptions& options,
                     const Environment& environment);
  Prediction predict_for_next_round(const MatrixInUse& data, const PredictOptions& options,
                                    const Environment& environment);
  Buffer<float> fresh_margins(Backend& backend, const MatrixInUse& data,
                              const Environment& environment);
  TrainingCache& cache_for(const Environment& environment);
  int threads_in(const Environment& environment) const;
  std::shared_ptr<const Scorer> scorer_for(Memory& memory, const Schema& data, MatchRules rules);
  std::shared_ptr<const Scorer> scorer_for(Memory& memory, const ScoredRows& data);

  // Recursive, because a signal handler may save the model from within an interrupted call.
  std::recursive_timed_mutex mutex_;
  int open_calls_ = 0;

  Params params_;
  Model model_;
  int32_t label_columns_ = 1;
  std::shared_ptr<const Model> unrevised_;  // under process_type=update, the model as it was

  std::shared_ptr<const Objective> objective_;  // null until the model follows the parameters
  ScorerCache scorers_;
  std::shared_ptr<const Explainer> explainer_;
  std::shared_ptr<const ModelInfo> info_;
  std::unique_ptr<TrainingCache> cache_;
};

}  // namespace hornbeam
