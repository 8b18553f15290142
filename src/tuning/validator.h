#pragma once

#include <memory>
#include <optional>
#include <string>

#include "fit/named_scores.h"
#include "tuning/fit_options.h"
#include "tuning/label_scale.h"

namespace hornbeam {

// The labels of rows that a model is scored on.
struct ValidationLabels {
  Labels given;
  // What guides choices, if that differs: outliers are clipped, and duplicates of training rows
  // weigh 0.
  std::optional<Labels> guiding;
};

// Scores margins that are on a LabelScale, each target by itself, on the host.
class Validator {
 public:
  // Two kinds of loss follow the metrics, and for both lower is better. The guiding one is the
  // last metric on the guiding labels. Training goes on while either it or the pacing one falls.
  // That is the objective's own metric if the last may stand still while the model improves.
  static constexpr size_t kPacing = 0;
  static constexpr size_t kGuiding = 1;
  static constexpr size_t kLosses = 2;

  // Borrows the options.
  Validator(const ValidationLabels& labels, const LabelScale& scale, const Params& params,
            const FitOptions& options, int threads);

  const std::vector<std::string>& metrics() const { return names_; }

  // `margins` has a plane for each output. The result, in the labels' units, has a score for each
  // target under each metric in turn, then under the pacing loss, and then under the guiding loss.
  Scores score(std::span<const float> margins);

 private:
  // One metric of one target.
  struct Measure {
    DescribedMetric score;
    RowFields fields;
    int32_t target;
    bool takes_margins = false;
    double unit;
    std::vector<double> starts;  // what each row's predictions lack; empty if nothing
  };

  static Measure measure_for(DescribedMetric score, const Labels& labels, int32_t target,
                             const LabelScale& scale);
  Score score(Measure& measure, const float* predictions, int32_t planes);

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Objective> objective_;
  int64_t rows_;
  int32_t targets_;
  std::vector<std::string> names_;
  bool has_custom_objective_;
  std::vector<Measure> measures_;
  std::vector<size_t> losses_;  // the measure behind each
  Buffer<float> margins_;
  Buffer<float> predictions_;
  Buffer<float> converted_;
};

// The score of all targets together, as their metric defines it.
double over_targets(std::span<const Score> scores);

}  // namespace hornbeam
