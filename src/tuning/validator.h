#pragma once

#include <memory>
#include <optional>
#include <string>

#include "booster/training_cache.h"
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
  Validator(const ValidationLabels& labels, const LabelScale& scale, const Params& params,
            int threads);

  const std::vector<std::string>& metrics() const { return names_; }

  // `margins` has a plane for each output. The result, in the labels' units, has a score for each
  // target under each metric in turn, and then under the last metric on the guiding labels.
  Scores score(std::span<const float> margins);

 private:
  // One metric of one target.
  struct Measure {
    std::unique_ptr<Metric> metric;
    RowFields fields;
    int32_t target;
    double unit;
    std::vector<double> starts;  // what each row's predictions lack; empty if nothing
  };

  static Measure measure_for(const std::string& name, const Labels& labels, int32_t target,
                             const LabelScale& scale, const Params& params);
  Score score(Measure& measure, const float* predictions, int32_t planes);

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Objective> objective_;
  int64_t rows_;
  int32_t targets_;
  std::vector<std::string> names_;
  std::vector<Measure> measures_;  // without the guiding ones if the last metric's serve
  Buffer<float> margins_;
  Buffer<float> predictions_;
  Buffer<float> converted_;
};

// The score of all targets together, as their metric defines it.
double over_targets(std::span<const Score> scores);

}  // namespace hornbeam
