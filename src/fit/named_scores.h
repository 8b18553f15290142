#pragma once

#include "train/metric.h"

// The metrics that go by scikit-learn's names, such as "f1" and "neg_mean_squared_error". They work
// on the host and in one process.
namespace hornbeam {

struct ScoreTraits {
  bool is_maximized = false;
  bool is_at_most_one = false;    // as a share is
  bool counts_decisions = false;  // and so changes in steps, as the model does not
  bool ignores_origin = false;
};

struct DescribedMetric {
  std::unique_ptr<Metric> metric;
  ScoreTraits traits;
};

bool is_named_score(std::string_view name);

// Absent for a name that is not one of these.
std::optional<bool> score_is_maximized(std::string_view name);

// Takes the built-in metrics too. Throws an InputError for any other name.
DescribedMetric make_score(const std::string& name, const Params& params);

}  // namespace hornbeam
