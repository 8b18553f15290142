#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "data/binning.h"
#include "params/params.h"

namespace hornbeam {

// Draws a tree's columns, each level's from those, and each node's from its level's.
class ColumnSampler {
 public:
  // `weights` is empty or has one for each of the data's columns. Draws are among all of those, so
  // a narrowed binning changes none, and the results are places in the binning.
  ColumnSampler(const Params& params, std::shared_ptr<const Binning> binning,
                std::vector<float> weights);

  // Returns whether the tree's columns may differ from the last tree's.
  bool start_tree(RandomKey key);

  // Ascending, without those that have nothing to split.
  std::span<const int32_t> tree_columns() const { return usable_; }

  bool differs_by_node() const { return level_share_ < 1 || node_share_ < 1; }

  // Sets a bit in `mask` for each column of the node with this depth and key.
  void mark_node_columns(int32_t depth, RandomKey node, uint32_t* mask);

 private:
  double time_of(int32_t column, RandomKey key) const;
  std::vector<int32_t> draw(std::span<const int32_t> from, float share, RandomKey key);
  std::vector<int32_t> draw_from_many(std::span<const int32_t> from, size_t count,
                                      RandomKey key) const;
  std::vector<int32_t> places_of(std::vector<int32_t> columns) const;

  std::shared_ptr<const Binning> binning_;
  std::vector<float> weights_;
  float tree_share_;
  float level_share_;
  float node_share_;
  RandomKey key_;
  bool has_started_ = false;
  std::vector<int32_t> all_;  // empty if nothing is drawn
  std::vector<int32_t> tree_;
  std::vector<int32_t> usable_;
  std::vector<std::vector<int32_t>> levels_;
  std::vector<double> times_;
  std::vector<double> scratch_;
};

}  // namespace hornbeam
