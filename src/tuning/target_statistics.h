#pragma once

#include <span>
#include <string>
#include <vector>

#include "fit/fold_plan.h"
#include "tuning/buckets.h"
#include "tuning/examples.h"

namespace hornbeam {

// How many rows the mean of all rows counts for in each bucket.
constexpr double kPriorRows = 6;

// What the trees learn of a row's bucket: the mean of each target, drawn toward that of all rows,
// how many rows it has and, for a single categorical column, its code. A target is a column of the
// label, or whether a row is of one of the commonest classes.
class TargetStatistics {
 public:
  // Borrows the examples.
  explicit TargetStatistics(const Examples& examples);

  int32_t width(const Buckets& buckets) const;

  // From all rows, for the model to keep.
  Derivation derivation_of(const Buckets& buckets) const;

  // Writes a plane for each value, over all rows. No row's own label reaches its values: one in
  // `order` sees only the labels of the units before its own, and any other sees all of those.
  // With `masks`, some rows of `order` pose as rows of unseen buckets, for trees to learn from.
  void write_ordered(const Buckets& buckets, const RowOrder& order, bool masks,
                     float* planes) const;

  int32_t targets() const { return static_cast<int32_t>(targets_.size()); }

  // A target of each row, less its mean and in units of its standard deviation.
  std::vector<float> standardised(int32_t target) const;

 private:
  struct Target {
    std::string name;
    int32_t label_column;
    int32_t of_class;  // -1 takes the label itself
    double prior = 0;
  };
  class Means;

  double value_of(const Target& target, int64_t row) const;
  bool shows_code(const Buckets& buckets) const;

  const Examples& examples_;
  std::vector<Target> targets_;
};

}  // namespace hornbeam
