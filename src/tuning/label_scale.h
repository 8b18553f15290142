#pragma once

#include "fit/labels.h"
#include "model/model.h"
#include "params/params.h"

namespace hornbeam {

// The origin and the unit in which trees see each target, so that neither matters: labels far from
// zero are centred before float32 can round them, and targets are brought to the first one's size.
class LabelScale {
 public:
  // Without `may_rescale`, targets keep their units, in which the user has given parameters. Throws
  // an InputError for labels that a model cannot hold.
  LabelScale(const Labels& labels, const Params& params, Scaling scaling, bool may_rescale);

  double origin(int32_t target) const { return targets_[target].origin; }
  double unit(int32_t target) const { return targets_[target].unit; }

  // The typical distance of the first target from its median, or 0 if it is constant.
  double spread() const { return spread_; }

  // What trees train on.
  MatrixFields fields_for(const Labels& labels) const;

  // Moves a given base_score to this scale.
  void convert(Params& params) const;

  // Makes a model that was trained on this scale one of the labels themselves.
  void restore(Model& model) const;

 private:
  struct Target {
    double origin = 0;
    double unit = 1;
    double lead = 0;  // added to base margins, so that training starts at the labels' level
  };

  const Target& of_output(int64_t output) const { return targets_[output % targets_.size()]; }
  void choose_location(const Labels& labels, std::span<const MedianSpread> spreads,
                       bool may_rescale);
  void choose_rate(const Labels& labels, bool may_rescale);
  void restore_location(Model& model) const;
  void restore_rate(Model& model) const;

  Scaling scaling_;
  std::vector<Target> targets_;
  bool has_base_margins_;
  bool is_far_ = false;  // whether the model needs offsets
  double spread_ = 0;
};

}  // namespace hornbeam
