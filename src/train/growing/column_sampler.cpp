#include "train/growing/column_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "math/elementary.h"
#include "math/routing.h"

namespace hornbeam {
namespace {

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
      node_share_(params.colsample_bynode),
      all_(binning_->schema.columns) {
  std::iota(all_.begin(), all_.end(), 0);
  if (!weights_.empty() && weights_.size() != all_.size()) {
    throw InputError("feature_weights has ", weights_.size(), " values, but the data has ",
                     all_.size(), " columns");
  }
}

bool ColumnSampler::start_tree(RandomKey key) {
  key_ = key;
  levels_.clear();
  if (tree_share_ >= 1 && !tree_.empty()) return false;
  tree_ = draw(all_, tree_share_, key.child(-1));
  usable_ = tree_;
  std::erase_if(usable_, [&](int32_t column) { return binning_->columns[column].bins == 0; });
  return true;
}

void ColumnSampler::mark_node_columns(int32_t depth, RandomKey node, uint32_t* mask) {
  while (std::ssize(levels_) <= depth) {
    levels_.push_back(draw(tree_, level_share_, key_.child(std::ssize(levels_))));
  }
  for (const int32_t column : draw(levels_[depth], node_share_, node)) set_bit(mask, column);
}

// Each column waits an exponential time, at the rate of its weight, and the first to arrive win.
std::vector<int32_t> ColumnSampler::draw(std::span<const int32_t> from, float share,
                                         RandomKey key) {
  if (share >= 1 || from.empty()) return {from.begin(), from.end()};
  const auto count =
      greater<size_t>(1, static_cast<size_t>(share * static_cast<float>(from.size())));
  times_.resize(from.size());
  for (double* next = times_.data(); const int32_t column : from) {
    const double uniform = key.child(column).uniform();
    // Columns of weight 0 come after all others, in a random order.
    double time = uniform;
    if (!weights_.empty()) {
      time = weights_[column] > 0 ? -portable_log(uniform) / weights_[column] : 1e300 * uniform;
    }
    *next++ = time;
  }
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
