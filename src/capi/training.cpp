#include <algorithm>
#include <bit>
#include <utility>

#include "capi/calls.h"
#include "capi/data.h"
#include "capi/model.h"
#include "capi/results.h"
#include "capi/tables.h"
#include "fit/training_run.h"

namespace hornbeam::capi {
namespace {

std::optional<bool> maximize_from(int32_t direction) {
  if (direction < HORNBEAM_BY_METRIC_NAME || direction > HORNBEAM_MAXIMIZE) {
    throw InputError("stopping_direction cannot be ", direction);
  }
  if (direction == HORNBEAM_BY_METRIC_NAME) return std::nullopt;
  return direction == HORNBEAM_MAXIMIZE;
}

std::optional<EarlyStopping> stopping_from(const hornbeam_train_options& options) {
  EarlyStopping stopping{{options.stopping_rounds, maximize_from(options.stopping_direction),
                          options.stopping_min_delta},
                         optional_text(options.stopping_data, "stopping_data"),
                         optional_text(options.stopping_metric, "stopping_metric")};
  if (options.stopping_rounds > 0) {
    if (options.evaluation_count == 0) throw InputError("early stopping needs an evaluation set");
    return stopping;
  }
  if (options.keep_best != 0)
    throw InputError("keep_best needs early stopping, whose rounds are 0");
  return std::nullopt;
}

// One call of hornbeam_train: it makes the matrices, and turns the callbacks into a run's hooks.
class TrainingCall {
 public:
  TrainingCall(std::unique_ptr<Booster> booster, const hornbeam_data& data,
               const hornbeam_train_options& options)
      : model_{std::move(booster)},
        options_(options),
        environment_{.group = data.environment.group},
        member_{model_.booster.get(), matrix_of(data)} {
    if (options.metric != nullptr) metric_name_ = text_from(options.metric_name, "metric_name");
    for (const auto& set :
         list_from(options.evaluations, options.evaluation_count, "evaluations")) {
      add_evaluation(text_from(set.name, "an evaluation set's name"),
                     required(set.data, "an evaluation set's data"), data);
    }
  }

  std::unique_ptr<Booster> train(int32_t rounds) && {
    TrainingRun run({member_}, {stopping_from(options_)}, environment_);
    RunHooks hooks;
    if (options_.objective != nullptr) hooks.add_round = [&](size_t) { add_custom_round(); };
    if (options_.metric != nullptr)
      hooks.score_member = [&](size_t, int32_t) { return custom_scores(); };
    if (options_.after_round != nullptr) {
      hooks.after_step = [&](int32_t, const Scores& scores) { return asks_to_stop(scores); };
    }
    booster().take_shape_of(*member_.training, environment_);
    run.train(rounds, hooks);
    booster().save_config();  // checks the parameters against the model, even after no rounds
    booster().reset();
    return options_.keep_best != 0 ? run.best_model(0) : std::move(model_.booster);
  }

 private:
  Booster& booster() const { return *model_.booster; }

  Matrix* matrix_of(const hornbeam_data& data) {
    return matrices_.emplace_back(data.matrix(booster().params().nthread)).get();
  }

  int64_t position_of(const std::string& name) const {
    const auto& sets = member_.evaluation_sets;
    return std::ranges::find_if(sets, [&](const auto& set) { return set.first == name; }) -
           sets.begin();
  }

  void add_evaluation(const std::string& name, const hornbeam_data& data,
                      const hornbeam_data& training_data) {
    if (position_of(name) < std::ssize(member_.evaluation_sets)) {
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
    member_.evaluation_sets.emplace_back(name,
                                         is_training_data ? member_.training : matrix_of(data));
  }

  void add_custom_round() {
    const OwnedResult margins(booster().predict(
        *member_.training, {.kind = Predicted::kMargins, .strict_shape = true, .training = true},
        environment_));
    gradients_.assign(margins.count, 0);
    hessians_.assign(margins.count, 0);
    call_back("objective", options_.objective, options_.context, &margins, gradients_.data(),
              hessians_.data());
    const auto table_of = [&](const std::vector<float>& values) {
      return dense_table({values.data(), margins.shape[0], margins.shape[1]}, "the gradients");
    };
    booster().boost(*member_.training, table_of(gradients_), table_of(hessians_), environment_);
  }

  Scores custom_scores() {
    const Predicted kind = options_.objective != nullptr ? Predicted::kMargins : Predicted::kValues;
    Scores scores;
    for (const auto& [name, matrix] : member_.evaluation_sets) {
      const OwnedResult predictions(
          booster().predict(*matrix, {.kind = kind, .strict_shape = true}, environment_));
      double value = missing_value();
      call_back("metric", options_.metric, options_.context, scores.size(), &predictions, &value);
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

  bool asks_to_stop(Scores scores) {
    std::ranges::stable_sort(scores, {}, [&](const Score& each) { return position_of(each.data); });
    const OwnedScores shown(std::move(scores));
    int32_t stop = 0;
    call_back("round", options_.after_round, options_.context, &model_, booster().rounds() - 1,
              &shown, &stop);
    return stop != 0;
  }

  hornbeam_model model_;
  hornbeam_train_options options_;
  Environment environment_;
  std::vector<std::shared_ptr<Matrix>> matrices_;
  RunMember member_;
  std::string metric_name_;
  std::vector<float> gradients_;
  std::vector<float> hessians_;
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
    const hornbeam_train_options known = options_from(options);
    std::unique_ptr<Booster> booster = booster_to_continue(known.start);
    booster->set_params(settings_from(parameters, count));
    return model_around(
        TrainingCall(std::move(booster), required(data, "data"), known).train(rounds));
  });
}

hornbeam_status hornbeam_evaluate(const hornbeam_model* model, const hornbeam_data* data,
                                  hornbeam_scores** scores) {
  return made(scores, [&] {
    // A booster keeps what it has evaluated, and does nothing else meanwhile.
    const std::unique_ptr<Booster> booster = booster_of(model).copy();
    const auto matrix = required(data, "data").matrix(booster->params().nthread);
    return std::make_unique<OwnedScores>(
        booster->evaluate(*matrix, {.group = data->environment.group}));
  });
}
