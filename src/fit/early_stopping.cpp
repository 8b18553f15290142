#include "fit/early_stopping.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "train/metric.h"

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
  if (const std::optional<bool> known = is_maximized(metric)) return *known;
  throw InputError("early stopping cannot tell whether a higher '", metric,
                   "' is better: set maximize, or stopping_direction in C");
}

StoppingRule::StoppingRule(int64_t rounds, std::optional<bool> maximize, double min_delta)
    : rounds_(rounds), maximize_(maximize), min_delta_(min_delta) {
  if (rounds < 0) throw InputError("early stopping: rounds must not be negative, but is ", rounds);
  if (!(min_delta >= 0)) {
    throw InputError("early stopping: min_delta must be 0 or more, but is ", min_delta);
  }
}

StoppingState StoppingRule::after(const StoppingState& before, const Score& score,
                                  int32_t round) const {
  if (std::isnan(score.value)) {
    throw InputError("metric '", score.metric, "' is NaN on '", score.data, "' in round ", round,
                     ", so it cannot guide early stopping");
  }
  const double sign = (maximize_ ? *maximize_ : higher_is_better(score.metric)) ? 1 : -1;
  StoppingState now{before.best_score, before.rounds_since_best + 1};
  if (!before.best_score || sign * score.value - min_delta_ > sign * *before.best_score) {
    now = {.best_score = score.value,
           .attributes = {{"best_iteration", std::to_string(round)},
                          {"best_score", best_score_text(score.value)}}};
  }
  now.stops = now.rounds_since_best >= rounds_;
  return now;
}

}  // namespace hornbeam
