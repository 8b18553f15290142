#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compute/arrays.h"
#include "model/model.h"

namespace hornbeam {

// Each row's sum of a model's weighted leaf values, for dropout, which changes some weights every
// round. The sums are integers, so a tree can be taken out and put back with another weight, and
// they still equal what summing from scratch would give.
class TreeTotals {
 public:
  // Writes a plane for each of these trees: the leaf that each row reaches.
  using LeafFinder = std::function<void(std::span<const int32_t> trees, float* leaves)>;

  struct Work {
    Arrays& arrays;
    const Model& model;
    int64_t rows;
    const LeafFinder& find_leaves;
    float* margins;              // a plane per output
    bool is_collective = false;  // whether `find_leaves` is
  };

  // Adds to the margins all trees but the `dropped` ones, whose numbers ascend. Only those, and
  // trees whose weights are new, are walked. `shrink` is the factor that the weights of the dropped
  // trees are about to get. It changes no result; if right, it saves walking them again.
  void add_without(const Work& work, std::span<const int32_t> dropped, float shrink);

 private:
  struct Reweighing {
    int32_t tree;
    float weight;
  };

  double unit_for(const Model& model);
  void reweigh(const Work& work, std::vector<Reweighing> changes, bool drops);
  void reweigh_alike(const Work& work, std::span<const Reweighing> changes, bool drops);

  Buffer<int64_t> totals_;
  Buffer<float> leaves_;
  double unit_ = 0;             // 0 while the totals are invalid
  std::vector<float> weights_;  // with which each tree is in the totals
  std::vector<float> largest_leaves_;
};

}  // namespace hornbeam
