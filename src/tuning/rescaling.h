#pragma once

#include <optional>

#include "params/settings.h"
#include "tuning/label_scale.h"
#include "tuning/prepared_rows.h"

namespace hornbeam {

// Whether a booster with these parameters trains and scores alike on labels that have been shifted.
bool may_move_origin(const Params& params);

// Keeps ordinary training from depending on the origin of a label or a column, for a caller that
// streams its rows: it ranks the columns that float32 would merge, and centres labels that are far
// from zero. Both are chosen from a sample.
class Rescaling {
 public:
  // A `portable` model gets no ranked columns.
  Rescaling(const GivenRows& sample, std::span<const Setting> settings, bool portable);

  // What to train on in place of a batch of features.
  Table read(const Table& features) const { return inputs_.read(features, true); }

  // What to subtract from the labels.
  double origin() const { return scale_ ? scale_->origin(0) : 0; }

  // The outlier among these labels, if there is just one. Several might be a kind of row
  // that the features can tell.
  std::optional<double> lone_outlier(std::vector<double> labels) const;

  // Makes a model that was trained so one of the values themselves.
  void restore(Model& model) const;

 private:
  Rescaling(const GivenRows& sample, const Params& params, bool portable);

  Scaling scaling_;
  InputReader inputs_;
  std::optional<LabelScale> scale_;
};

}  // namespace hornbeam
