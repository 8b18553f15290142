#include "train/growing/column_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "math/elementary.h"
#include "math/routing.h"

namespace hornbeam {
namespace {

constexpr size_t kMostKeptTimes = size_t{1} << 18;

// Every node draws, and on random values std::nth_element spends its time on mispredicted branches.
double nth_smallest(std::span<const double> values, size_t rank, std::vector<double>& scratch) {
  scratch.resize(2 * values.size());
  double* below = scratch.data();
  double* above = below + values.size();
  while (true) {
    const double pivot = values[values.size() / 2];
    size_t lower = 0;
    size_t higher = 0;
    for (const double value : values) {
      below[lower] = above[higher] = value;
      lower += static_cast<size_t>(value < pivot);
      higher += static_cast<size_t>(value > pivot);
    }
    if (rank < lower) {
      values = {below, lower};
    } else if (rank >= values.size() - higher) {
      rank -= values.size() - higher;
      values = {above, higher};
    } else {
      return pivot;
    }
  }
}

}  // namespace

ColumnSampler::ColumnSampler(const Params& params, std::shared_ptr<const Binning> binning,
                             std::vector<float> weights)
    : binning_(std::move(binning)),
      weights_(std::move(weights)),
      tree_share_(params.colsample_bytree),
      level_share_(params.colsample_bylevel),
      node_share_(params.colsample_bynode) {
  const int32_t columns = binning_->data_columns;
  if (!weights_.empty() && std::ssize(weights_) != columns) {
    throw InputError("feature_weights has ", weights_.size(), " values, but the data has ", columns,
                     " columns");
  }
  std::vector<int32_t> all(tree_share_ < 1 || differs_by_node() ? columns : 0);
  std::iota(all.begin(), all.end(), 0);
  (tree_share_ < 1 ? all_ : tree_) = std::move(all);
}

bool ColumnSampler::start_tree(RandomKey key) {
  key_ = key;
  levels_.clear();
  if (tree_share_ < 1) {
    tree_ = draw(all_, tree_share_, key.child(-1));
    usable_ = places_of(tree_);
  } else if (std::exchange(has_started_, true)) {
    return false;
  } else {
    usable_.resize(binning_->columns.size());
    std::iota(usable_.begin(), usable_.end(), 0);
  }
  std::erase_if(usable_, [&](int32_t place) { return binning_->columns[place].bins == 0; });
  return true;
}

void ColumnSampler::mark_node_columns(int32_t depth, RandomKey node, uint32_t* mask) {
  while (level_share_ < 1 && std::ssize(levels_) <= depth) {
    levels_.push_back(draw(tree_, level_share_, key_.child(std::ssize(levels_))));
  }
  const std::vector<int32_t>& level = level_share_ < 1 ? levels_[depth] : tree_;
  for (const int32_t place : places_of(draw(level, node_share_, node))) set_bit(mask, place);
}

std::vector<int32_t> ColumnSampler::places_of(std::vector<int32_t> columns) const {
  if (!binning_->is_narrowed()) return columns;
  std::vector<int32_t> places;
  for (int32_t place = 0; place < binning_->schema.columns; ++place) {
    if (std::ranges::binary_search(columns, binning_->columns[place].number))
      places.push_back(place);
  }
  return places;
}

// Each column waits an exponential time, at the rate of its weight, and the first to arrive win.
double ColumnSampler::time_of(int32_t column, RandomKey key) const {
  const double uniform = key.child(column).uniform();
  if (weights_.empty()) return uniform;
  // Columns of weight 0 come after all others, in a random order.
  return weights_[column] > 0 ? -portable_log(uniform) / weights_[column] : 1e300 * uniform;
}

// Keeps only the times that are close to the last winner's, and works the others out twice.
std::vector<int32_t> ColumnSampler::draw_from_many(std::span<const int32_t> from, size_t count,
                                                   RandomKey key) const {
  constexpr int kDroppedBits = 44;
  const auto bucket_of = [](double time) {
    return bits_as<uint64_t>(std::abs(time)) >> kDroppedBits;
  };
  std::vector<uint32_t> sizes(size_t{1} << (63 - kDroppedBits));
  for (const int32_t column : from) ++sizes[bucket_of(time_of(column, key))];
  size_t last = 0;
  for (size_t before = 0; before + sizes[last] < count; ++last) before += sizes[last];

  std::vector<int32_t> drawn(count + 1);
  std::vector<std::pair<double, int32_t>> close;
  size_t sure = 0;
  for (const int32_t column : from) {
    const double time = time_of(column, key);
    drawn[sure] = column;
    sure += static_cast<size_t>(bucket_of(time) < last);
    if (bucket_of(time) == last) close.emplace_back(time, column);
  }
  drawn.pop_back();
  std::ranges::sort(close);
  for (size_t next = sure; next < count; ++next) drawn[next] = close[next - sure].second;
  const auto first_close = drawn.begin() + static_cast<int64_t>(sure);
  std::sort(first_close, drawn.end());
  std::inplace_merge(drawn.begin(), first_close, drawn.end());
  return drawn;
}

std::vector<int32_t> ColumnSampler::draw(std::span<const int32_t> from, float share,
                                         RandomKey key) {
  if (share >= 1 || from.empty()) return {from.begin(), from.end()};
  const auto count =
      greater<size_t>(1, static_cast<size_t>(share * static_cast<float>(from.size())));
  if (from.size() > kMostKeptTimes) return draw_from_many(from, count, key);
  times_.resize(from.size());
  std::ranges::transform(from, times_.begin(),
                         [&](int32_t column) { return time_of(column, key); });
  const double last = nth_smallest(times_, count - 1, scratch_);
  // Among equal times, the first columns win.
  int64_t ties = static_cast<int64_t>(count) -
                 std::ranges::count_if(times_, [last](double time) { return time < last; });
  std::vector<int32_t> drawn(count + 1);
  size_t next = 0;
  for (size_t i = 0; i < from.size(); ++i) {
    drawn[next] = from[i];
    next += static_cast<size_t>(times_[i] < last);
    if (times_[i] == last && ties-- > 0) ++next;
  }
  drawn.pop_back();
  return drawn;
}

}  // namespace hornbeam
