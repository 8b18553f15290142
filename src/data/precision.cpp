#include "data/precision.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace hornbeam {
namespace {

// Runs of neighbours reveal sorted identifiers, which rows far apart would hide.
constexpr int64_t kRuns = 32;
constexpr int64_t kRunLength = 16;

// The share of a sample's distinct values that must be lost. Continuous values collide by chance,
// so they get more room than whole numbers.
constexpr double kWholeShare = 0.01;
constexpr double kFractionalShare = 0.1;

struct SampledRow {
  const Batch* batch;
  int64_t row;
};

std::vector<SampledRow> sample_rows(const Table& table) {
  const int64_t rows = table.rows();
  const int64_t spacing = greater(kRunLength, ceil_div(rows, kRuns));
  std::vector<SampledRow> sample;
  const Batch* batch = table.batches.data();
  int64_t batch_start = 0;
  for (int64_t start = 0; start < rows; start += spacing) {
    for (int64_t row = start; row < lesser(rows, start + kRunLength); ++row) {
      for (; row >= batch_start + batch->rows; ++batch) batch_start += batch->rows;
      sample.push_back({batch, row - batch_start});
    }
  }
  return sample;
}

// Whether two different values become one float. Far cheaper than sorting them, and mostly false.
template <class Value>
bool any_collide(std::span<const Value> values) {
  constexpr int kBucketBits = std::bit_width(uint64_t{2} * kRuns * kRunLength);
  std::array<int16_t, 1 << kBucketBits> holders{};  // one more than a position in `values`
  for (size_t index = 0; index < values.size(); ++index) {
    const auto rounded = static_cast<float>(values[index]);
    size_t bucket = (order_key(rounded) * 0x9e3779b1U) >> (32 - kBucketBits);
    while (holders[bucket] != 0 && static_cast<float>(values[holders[bucket] - 1]) != rounded) {
      bucket = (bucket + 1) % holders.size();
    }
    if (holders[bucket] != 0 && values[holders[bucket] - 1] != values[index]) return true;
    holders[bucket] = static_cast<int16_t>(index + 1);
  }
  return false;
}

template <class Value>
bool is_merged(std::span<const SampledRow> sample, int32_t column) {
  std::vector<Value> values;
  values.reserve(sample.size());
  for (const auto& [batch, row] : sample) {
    const ColumnView& view = batch->columns[column];
    if (!is_missing(view.at(row))) values.push_back(view.values.at<Value>(row));
  }
  if (!any_collide<Value>(values)) return false;
  const bool whole = std::ranges::all_of(values, [](Value value) {
    return static_cast<double>(value) == std::floor(static_cast<double>(value));
  });
  std::ranges::sort(values);
  int64_t distinct = 1;
  int64_t lost = 0;
  for (size_t index = 1; index < values.size(); ++index) {
    const Value low = values[index - 1];
    const Value high = values[index];
    if (low == high) continue;
    if constexpr (std::is_floating_point_v<Value>) {
      if (!whole && high - low < kRoundingNoise * std::abs(high)) continue;
    }
    ++distinct;
    lost += static_cast<float>(low) == static_cast<float>(high) ? 1 : 0;
  }
  const double share = static_cast<double>(lost) / static_cast<double>(distinct);
  return share >= (whole ? kWholeShare : kFractionalShare);
}

bool is_merged(std::span<const SampledRow> sample, int32_t column, ValueType type) {
  if (type == ValueType::kFloat32 || size_of(type) < 4) return false;
  if (type == ValueType::kFloat64) return is_merged<double>(sample, column);
  if (type == ValueType::kUInt64) return is_merged<uint64_t>(sample, column);
  return is_merged<int64_t>(sample, column);
}

}  // namespace

std::vector<int32_t> columns_merged_by_float32(const Table& table) {
  if (table.rows() < 2 || table.is_sparse() || !table.memory().is_host()) {
    return {};
  }
  const std::vector<SampledRow> sample = sample_rows(table);
  std::vector<int32_t> merged;
  for (int32_t column = 0; column < table.schema.columns; ++column) {
    const ColumnView& view = sample.front().batch->columns[column];
    if (view.recode == nullptr && is_merged(sample, column, view.values.type)) {
      merged.push_back(column);
    }
  }
  return merged;
}

}  // namespace hornbeam
