// Training, with its callbacks and early stopping.
#pragma once

#include <hornbeam/detail/model.hpp>

namespace hornbeam::inline v1 {

struct Evaluation {
  std::string name;
  const Data* data = nullptr;
};

// What a callback is shown after a round.
class Round {
 public:
  Round(hornbeam_model* lent, int number, const hornbeam_scores& scores, std::int32_t& stop)
      : scores_(detail::from_c(scores)),
        model_(detail::Owned<hornbeam_model>(lent)),
        number_(number),
        stop_(stop) {}
  ~Round() { [[maybe_unused]] const hornbeam_model* lent = model_.model_.release(); }
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  int number() const { return number_; }  // among the model's rounds, from 0
  const std::vector<Score>& scores() const { return scores_; }
  const Model& model() const { return model_; }

  // For the rounds to come.
  void set_parameters(const Parameters& parameters) { model_.set_parameters(parameters); }

  // Makes this round the last.
  void stop() { stop_ = 1; }

 private:
  std::vector<Score> scores_;  // first, so that a failure to make it cannot free the model
  Model model_;
  int number_;
  std::int32_t& stop_;
};

// Sets the model's attributes "best_iteration" and "best_score".
struct EarlyStopping {
  int rounds = 0;                  // how many may pass without improvement; 0: never stop
  std::string data{};              // empty: the last evaluation set
  std::string metric{};            // empty: the last metric
  std::optional<bool> maximize{};  // needed unless the metric is built in
  double min_delta = 0;            // an improvement beats the best score by more than this
  bool keep_best = false;          // drops the rounds after the best
};

// Callbacks run on the calling thread. Their arrays are row-major, (rows, outputs), on the host.
struct TrainOptions {
  std::vector<Evaluation> evaluations{};  // scored after each round
  EarlyStopping early_stopping{};
  const Model* start = nullptr;  // a model to continue, which is left as it is
  std::function<void(std::span<const float> margins, std::span<float> gradients,
                     std::span<float> hessians)>
      objective{};
  // Scores the evaluation set at a position, after the metrics of the parameter "eval_metric". It
  // gets margins if there is an `objective`.
  std::function<double(std::size_t evaluation, std::span<const float> predictions)> metric{};
  std::string metric_name{};
  std::function<void(Round& round)> after_round{};
};

namespace detail {

inline std::vector<hornbeam_evaluation> to_c(const std::vector<Evaluation>& sets) {
  std::vector<hornbeam_evaluation> plain(sets.size());
  for (std::size_t i = 0; i < plain.size(); ++i)
    plain[i] = {c_text(sets[i].name), optional_handle(sets[i].data)};
  return plain;
}

inline int call_objective(void* context, const hornbeam_result* margins, float* gradients,
                          float* hessians) {
  const auto count = static_cast<std::size_t>(margins->count);
  return relay<const TrainOptions>(context, [&](const TrainOptions& options) {
    options.objective({margins->values, count}, {gradients, count}, {hessians, count});
  });
}

inline int call_metric(void* context, std::size_t evaluation, const hornbeam_result* predictions,
                       double* score) {
  const auto count = static_cast<std::size_t>(predictions->count);
  return relay<const TrainOptions>(context, [&](const TrainOptions& options) {
    *score = options.metric(evaluation, {predictions->values, count});
  });
}

inline int call_after_round(void* context, hornbeam_model* model, std::int32_t number,
                            const hornbeam_scores* scores, std::int32_t* stop) {
  return relay<const TrainOptions>(context, [&](const TrainOptions& options) {
    Round round(model, number, *scores, *stop);
    options.after_round(round);
  });
}

}  // namespace detail

// Trains up to `rounds` rounds. Views are copied for as long as that takes.
inline Model train(const Parameters& parameters, const Data& data, int rounds,
                   const TrainOptions& options = {}) {
  const std::vector<hornbeam_evaluation> evaluations = detail::to_c(options.evaluations);
  const EarlyStopping& stopping = options.early_stopping;
  const auto direction = stopping.maximize == true ? HORNBEAM_MAXIMIZE : HORNBEAM_MINIMIZE;

  const hornbeam_train_options plain{
      .size = sizeof plain,
      .start = detail::optional_handle(options.start),
      .evaluations = evaluations.data(),
      .evaluation_count = evaluations.size(),
      .context = const_cast<TrainOptions*>(&options),
      .objective = options.objective ? detail::call_objective : nullptr,
      .metric = options.metric ? detail::call_metric : nullptr,
      .metric_name = detail::c_text_or_null(options.metric_name),
      .after_round = options.after_round ? detail::call_after_round : nullptr,
      .stopping_rounds = stopping.rounds,
      .stopping_data = detail::c_text_or_null(stopping.data),
      .stopping_metric = detail::c_text_or_null(stopping.metric),
      .stopping_min_delta = stopping.min_delta,
      .stopping_direction = stopping.maximize.has_value() ? direction : HORNBEAM_BY_METRIC_NAME,
      .keep_best = stopping.keep_best};
  return Model(detail::make<hornbeam_model>(hornbeam_train, detail::to_c(parameters).data(),
                                            parameters.size(), data.handle(), rounds, &plain));
}

}  // namespace hornbeam::inline v1
