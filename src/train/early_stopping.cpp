#include "train/early_stopping.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

#include "base/error.h"

namespace hornbeam {
namespace {

// As Python prints a float, which is what XGBoost's models hold: "2.0", "0.25", "1e-05".
std::string best_score_text(double score) {
  const double size = std::abs(score);
  const bool is_plain = size == 0 || (size >= 1e-4 && size < 1e16);
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 32> letters{};
  const std::string text(
      letters.data(),
      std::to_chars(letters.data(), letters.data() + letters.size(), score, format).ptr);
  return text + (is_plain && score == std::trunc(score) ? ".0" : "");
}

}  // namespace

bool higher_is_better(std::string_view metric) {
  constexpr std::array kPrefixes{"auc",  "pre",  "map",
                                 "ndcg", "ams@", "interval-regression-accuracy"};
  return metric != "mape" &&
         std::ranges::any_of(kPrefixes, [&](const char* each) { return metric.starts_with(each); });
}

StoppingRule::StoppingRule(int64_t rounds, std::optional<bool> maximize, double min_delta)
    : rounds_(rounds), maximize_(maximize), min_delta_(min_delta) {
  if (rounds < 0) throw InputError("early stopping: rounds must not be negative, but is ", rounds);
  if (!(min_delta >= 0)) {
    throw InputError("early stopping: min_delta must be 0 or more, but is ", min_delta);
  }
}

StoppingState StoppingRule::after(const StoppingState& before, const WatchedScore& score) const {
  if (std::isnan(score.value)) {
    throw InputError("metric '", score.metric, "' is NaN on '", score.data, "' in round ",
                     score.round, ", so it cannot guide early stopping");
  }
  StoppingState now{before.best_score, before.rounds_since_best + 1};
  if (!before.best_score || beats(score, *before.best_score)) {
    now = {.best_score = score.value,
           .attributes = {{"best_iteration", std::to_string(score.round)},
                          {"best_score", best_score_text(score.value)}}};
  }
  now.stops = now.rounds_since_best >= rounds_;
  return now;
}

bool StoppingRule::beats(const WatchedScore& score, double best) const {
  return maximize_.value_or(higher_is_better(score.metric)) ? score.value - min_delta_ > best
                                                            : score.value + min_delta_ < best;
}

}  // namespace hornbeam
