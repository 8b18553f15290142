#include <algorithm>
#include <bit>
#include <utility>

#include "capi/calls.h"
#include "capi/data.h"
#include "capi/group.h"
#include "capi/model.h"
#include "capi/results.h"
#include "capi/tables.h"
#include "fit/early_stopping.h"

namespace hornbeam::capi {
namespace {

struct EvaluationSet {
  std::string name;
  std::shared_ptr<Matrix> matrix;
};

std::optional<bool> maximize_from(int32_t direction) {
  if (direction < HORNBEAM_BY_METRIC_NAME || direction > HORNBEAM_MAXIMIZE) {
    throw InputError("stopping_direction cannot be ", direction);
  }
  if (direction == HORNBEAM_BY_METRIC_NAME) return std::nullopt;
  return direction == HORNBEAM_MAXIMIZE;
}

// One call of hornbeam_train.
class TrainingRun {
 public:
  TrainingRun(std::unique_ptr<Booster> booster, const hornbeam_data& data,
              const hornbeam_train_options& options)
      : model_{std::move(booster)},
        options_(options),
        rule_(options.stopping_rounds, maximize_from(options.stopping_direction),
              options.stopping_min_delta),
        environment_{.group = data.environment.group} {
    if (options.metric != nullptr) metric_name_ = text_from(options.metric_name, "metric_name");
    if (options.keep_best != 0 && !stops_early()) {
      throw InputError("keep_best needs early stopping, whose rounds are 0");
    }
    if (stops_early() && options.evaluation_count == 0) {
      throw InputError("early stopping needs an evaluation set");
    }
    matrix_ = data.matrix(this->booster().params().nthread);
    for (const auto& set :
         list_from(options.evaluations, options.evaluation_count, "evaluations")) {
      add_evaluation(text_from(set.name, "an evaluation set's name"),
                     required(set.data, "an evaluation set's data"), data);
    }
  }

  std::unique_ptr<Booster> train(int32_t rounds) && {
    booster().take_shape_of(*matrix_, environment_);
    // An earlier run's best round would hide the new ones from whatever predicts up to it.
    booster().set_attribute("best_iteration", std::nullopt);
    booster().set_attribute("best_score", std::nullopt);
    for (int32_t count = 0; count < rounds; ++count) {
      const CallerScope scope(caller(booster().is_silent()));
      add_round();
      if (review_round()) break;
    }
    booster().save_config();  // checks the parameters against the model, even after no rounds
    booster().reset();
    if (options_.keep_best == 0 || best_attributes_.empty()) return std::move(model_.booster);
    std::unique_ptr<Booster> best = booster().slice(0, best_round_ + 1, 1);
    for (const auto& [name, value] : best_attributes_) best->set_attribute(name, value);
    return best;
  }

 private:
  Booster& booster() const { return *model_.booster; }
  bool stops_early() const { return options_.stopping_rounds > 0; }

  void add_evaluation(const std::string& name, const hornbeam_data& data,
                      const hornbeam_data& training_data) {
    if (std::ranges::count(sets_, name, &EvaluationSet::name) > 0) {
      throw InputError("two evaluation sets are named '", name, "'");
    }
    const Communicator* group = data.environment.group.get();
    if (group != nullptr && !is_same_group(group, environment_.group.get())) {
      throw InputError("the evaluation set '", name,
                       "' has a communicator that the training data lacks");
    }
    const bool is_training_data = &data == &training_data;
    if (data.has_own_bins && !is_training_data) {
      throw InputError("the evaluation set '", name,
                       "' has bins of its own: store it with the training data as its reference");
    }
    sets_.push_back({name, is_training_data ? matrix_ : data.matrix(booster().params().nthread)});
  }

  void add_round() {
    if (options_.objective == nullptr) return booster().update(*matrix_, environment_);
    const OwnedResult margins(booster().predict(
        *matrix_, {.kind = Predicted::kMargins, .strict_shape = true, .training = true},
        environment_));
    gradients_.assign(margins.count, 0);
    hessians_.assign(margins.count, 0);
    call_back("objective", options_.objective, options_.context, &margins, gradients_.data(),
              hessians_.data());
    const auto table_of = [&](const std::vector<float>& values) {
      return dense_table({values.data(), margins.shape[0], margins.shape[1]}, "the gradients");
    };
    booster().boost(*matrix_, table_of(gradients_), table_of(hessians_), environment_);
  }

  // Gives whether to stop.
  bool review_round() {
    int32_t round = 0;
    booster().inspect([&](const Model& model) { round = model.rounds() - 1; });
    std::vector<NamedScore> scores = evaluate_sets();
    if (stops_early()) judge(watched_among(scores), round);
    int32_t stop = 0;
    if (options_.after_round != nullptr) {
      const OwnedScores shown(std::move(scores));
      call_back("round", options_.after_round, options_.context, &model_, round, &shown, &stop);
    }
    // One rank that stops alone would leave the others waiting.
    return environment_.communicator().max_of(stop != 0 || state_.stops ? 1 : 0) != 0;
  }

  std::vector<NamedScore> evaluate_sets() {
    std::vector<NamedScore> scores;
    for (size_t position = 0; position < sets_.size(); ++position) {
      const auto& [name, matrix] = sets_[position];
      for (const auto& [metric, value] : booster().evaluate(*matrix, environment_)) {
        scores.push_back({name, metric, value});
      }
      if (options_.metric == nullptr) continue;
      const Predicted kind =
          options_.objective != nullptr ? Predicted::kMargins : Predicted::kValues;
      const OwnedResult predictions(
          booster().predict(*matrix, {.kind = kind, .strict_shape = true}, environment_));
      double value = missing_value();
      call_back("metric", options_.metric, options_.context, position, &predictions, &value);
      require_ranks_agree(value);
      scores.push_back({name, metric_name_, value});
    }
    return scores;
  }

  // Otherwise they could keep different best rounds.
  void require_ranks_agree(double score) const {
    const auto bits = std::bit_cast<int64_t>(score);
    int64_t extremes[] = {bits, ~bits};
    environment_.communicator().max(extremes);
    if (extremes[0] != ~extremes[1]) {
      throw InputError("the metric '", metric_name_, "' must give all ranks the same score");
    }
  }

  const NamedScore& watched_among(const std::vector<NamedScore>& scores) const {
    const char* data = options_.stopping_data;
    const char* metric = options_.stopping_metric;
    const auto found = std::find_if(scores.rbegin(), scores.rend(), [&](const NamedScore& score) {
      return (data == nullptr || score.data == data) &&
             (metric == nullptr || score.metric == metric);
    });
    if (found != scores.rend()) return *found;
    throw InputError("early stopping finds no score",
                     metric == nullptr ? "" : join_text(" of the metric '", metric, "'"),
                     data == nullptr ? "" : join_text(" on the evaluation set '", data, "'"));
  }

  void judge(const NamedScore& score, int32_t round) {
    state_ = rule_.after(state_, {score.data, score.metric, round, score.value});
    if (state_.attributes.empty()) return;
    best_round_ = round;
    best_attributes_ = state_.attributes;
    for (const auto& [name, value] : best_attributes_) booster().set_attribute(name, value);
  }

  hornbeam_model model_;
  hornbeam_train_options options_;
  StoppingRule rule_;
  Environment environment_;
  std::string metric_name_;
  std::shared_ptr<Matrix> matrix_;
  std::vector<EvaluationSet> sets_;

  std::vector<float> gradients_;
  std::vector<float> hessians_;
  StoppingState state_;
  int32_t best_round_ = 0;
  std::map<std::string, std::string> best_attributes_;
};

std::unique_ptr<Booster> booster_to_continue(const hornbeam_model* start) {
  if (start == nullptr) return std::make_unique<Booster>();
  std::unique_ptr<Booster> booster = start->booster->copy();
  // Revising trees is asked for one run at a time.
  const Setting growing[] = {{"process_type", "default"}, {"updater", ""}};
  booster->set_params(growing);
  return booster;
}

}  // namespace
}  // namespace hornbeam::capi

using namespace hornbeam;
using namespace hornbeam::capi;

hornbeam_status hornbeam_train(const hornbeam_parameter* parameters, size_t count,
                               const hornbeam_data* data, int32_t rounds,
                               const hornbeam_train_options* options, hornbeam_model** model) {
  return made(model, [&] {
    if (rounds < 0) throw InputError("rounds must not be negative, but is ", rounds);
    const hornbeam_train_options known = options_from(options);
    std::unique_ptr<Booster> booster = booster_to_continue(known.start);
    set_parameters(*booster, parameters, count);
    return model_around(
        TrainingRun(std::move(booster), required(data, "data"), known).train(rounds));
  });
}

hornbeam_status hornbeam_evaluate(const hornbeam_model* model, const hornbeam_data* data,
                                  hornbeam_scores** scores) {
  return made(scores, [&] {
    // A booster keeps what it has evaluated, and does nothing else meanwhile.
    const std::unique_ptr<Booster> booster = booster_of(model).copy();
    const CallerScope scope(caller(booster->is_silent()));
    const auto matrix = required(data, "data").matrix(booster->params().nthread);
    std::vector<NamedScore> named;
    for (const auto& [metric, value] :
         booster->evaluate(*matrix, {.group = data->environment.group})) {
      named.push_back({"", metric, value});
    }
    return std::make_unique<OwnedScores>(std::move(named));
  });
}
