#pragma once

#include "tuning/tuning_context.h"

namespace hornbeam {

// Gives the labels of a stored matrix the care that those in memory get: labels far from zero are
// centred, and outliers are clipped. Its calls are collective.
class StoredLabels {
 public:
  // Also changes the labels of the matrix's `sample`.
  StoredLabels(const MatrixContent& content, Labels& sample, const FitCall& call);

  // A matrix with the same rows and the changed labels, which lives as long as this; or else the
  // given one, if nothing changes. Only labels to train on are clipped.
  Matrix& changed(Matrix& matrix, bool is_training);

  void restore(Model& model) const;

 private:
  struct Change {
    double origin = 0;
    double low = -HUGE_VAL;
    double high = HUGE_VAL;

    double of(double label, bool clips) const {
      return (clips ? clamped(label, low, high) : label) - origin;
    }
  };

  int threads_;
  std::vector<Change> changes_;  // by target
  std::optional<LabelScale> scale_;
  bool clips_ = false;
  std::vector<std::unique_ptr<Matrix>> matrices_;
};

}  // namespace hornbeam
