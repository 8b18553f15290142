#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "data/table.h"
#include "math/fixed_point.h"
#include "math/quantiles.h"

namespace hornbeam {

constexpr int64_t kAllDraws = int64_t{1} << 32;

// Which of one column's values join the sample.
struct ColumnSampling {
  enum class Extra : uint8_t {
    kNone,
    kUnlisted,   // every value that is not among the known ones
    kOutOfSpan,  // every value outside the span of the known ones
  };

  int64_t draws_below = 0;  // the values of rows whose 32-bit draw is below this
  Extra extra = Extra::kNone;
  int32_t known_count = 0;  // at least 1, if there are extras
  int64_t first_known = 0;  // into SamplePlan::known_values, where they ascend

  HB_PORTABLE bool may_want(uint32_t draw) const {
    return draw < draws_below || extra != Extra::kNone;
  }

  // `value` is present and has been through as_feature.
  HB_PORTABLE bool wants(float value, uint32_t draw, const float* known_values) const {
    return draw < draws_below || is_extra(value, known_values);
  }

  HB_PORTABLE bool is_extra(float value, const float* known_values) const {
    if (extra == Extra::kNone) return false;
    const float* known = known_values + first_known;
    if (extra == Extra::kOutOfSpan) return value < known[0] || value > known[known_count - 1];
    for (int32_t span = known_count; span > 1; span -= span / 2) {
      known += known[span / 2] <= value ? span / 2 : 0;
    }
    return *known != value;
  }
};

// Turns a row's number into its draw, and its weight into an integer.
struct RowSampling {
  RandomKey key;
  bool weighted = false;
  double weight_scale = 1;  // brings every weight below 2^31

  HB_PORTABLE uint32_t draw(int64_t global_row) const { return key.child(global_row).bits(); }

  // 0 only for a row that does not count.
  HB_PORTABLE uint32_t weight(const float* weights, int64_t row) const {
    if (!weighted) return 1;
    if (weights[row] <= 0) return 0;
    return static_cast<uint32_t>(nearest_integer(greater(weights[row] * weight_scale, 1.0)));
  }
};

struct SamplePlan {
  RowSampling rows;
  std::vector<ColumnSampling> columns;
  std::vector<float> known_values;
  int64_t usual_size = 0;  // about how many values a column collects, at most

  std::vector<int32_t> wanted_columns() const {
    std::vector<int32_t> wanted;
    for (int32_t index = 0; index < std::ssize(columns); ++index) {
      if (columns[index].may_want(0)) wanted.push_back(index);
    }
    return wanted;
  }

  // May want a row if any column may.
  ColumnSampling any_column() const {
    ColumnSampling any;
    for (const ColumnSampling& column : columns) {
      any.draws_below = greater(any.draws_below, column.draws_below);
      any.extra = greater(any.extra, column.extra);
    }
    return any;
  }
};

struct SampledValue {
  int32_t column;
  uint32_t key;  // order_key of the value
  uint32_t weight;

  bool operator==(const SampledValue&) const = default;
};

struct ColumnSummary : SampleSummary {
  std::vector<float> edges;
};

// Values collected by a SamplePlan, kept on the device that they came from.
class ValueSample {
 public:
  virtual ~ValueSample() = default;

  // The memory that each collected value needs, at the peak.
  virtual int bytes_per_value() const = 0;

  // `weights` are the batch's own.
  virtual void add(const Batch& batch, int64_t first_global_row, const float* weights) = 0;

  // For pooling the samples of several ranks. take() leaves the sample empty.
  virtual std::vector<SampledValue> take() = 0;
  virtual void add(std::span<const SampledValue> values) = 0;

  // choose_edges for each column. Uses the sample up.
  virtual std::vector<ColumnSummary> summarise(int32_t bins) = 0;

  // The same for a batch that holds all rows of all ranks, which a back end need not keep at once.
  virtual std::vector<ColumnSummary> summarise_only(const Batch& batch, const float* weights,
                                                    int32_t bins) {
    add(batch, 0, weights);
    return summarise(bins);
  }
};

}  // namespace hornbeam
