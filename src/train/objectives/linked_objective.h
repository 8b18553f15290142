#pragma once

#include <string>
#include <vector>

#include "train/objective.h"

namespace hornbeam {

// How a margin becomes a prediction.
enum class Link : uint8_t { kIdentity, kLogit, kLog, kSign };

// What most objectives share: a name, a metric, and a link that treats each output alike.
class LinkedObjective : public Objective {
 public:
  LinkedObjective(const Params& params, std::string default_metric, Link link)
      : name_(params.objective), default_metric_(std::move(default_metric)), link_(link) {}

  int32_t outputs(int32_t /*label_columns*/) const override { return 1; }
  std::string default_metric() const override { return default_metric_; }
  std::vector<float> to_margin(const std::vector<float>& base_score) const override;
  int32_t predict(Arrays& arrays, float* margins, int64_t rows, int32_t outputs) const override;
  const float* prepare_for_metrics(Arrays& arrays, const float* margins, int64_t rows,
                                   int32_t outputs, Buffer<float>& storage) const override;

 protected:
  const std::string& name() const { return name_; }

  // The weighted mean of each label column, kept within the link's domain.
  std::vector<float> label_means(const Context& context, const RowFields& fields) const;

  // One Newton step from constant margins, one per output, as predictions.
  std::vector<float> newton_step(const Context& context, const RowFields& fields,
                                 const std::vector<float>& start);

 private:
  void apply_link(Arrays& arrays, const float* margins, int64_t count, float* out) const;

  std::string name_;
  std::string default_metric_;
  Link link_;
};

// A plane of `rows` copies for each value.
Buffer<float> constant_planes(const Context& context, const std::vector<float>& values,
                              int64_t rows);

// -gradient / hessian, summed over all ranks; 0 without a hessian. Collective.
double newton_step_of(const Context& context, const GradientPair* pairs, int64_t rows);

}  // namespace hornbeam
