#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/memory.h"
#include "compute/explain/share_credit.h"
#include "model/tree_columns.h"

namespace hornbeam {

// A model's trees, laid out for explanations in one device's memory. They read packed rows (see
// ColumnsInUse) with the model's codes. Immutable, so threads may share it.
class ExplainedForest {
 public:
  // Throws an InputError if a leaf is not finite.
  ExplainedForest(Memory& memory, const Model& model, const ColumnsInUse& in_use);

  // The players of the Shapley values: first the used columns, and then the joint players.
  const Buffer<int32_t>& used_columns() const { return used_columns_; }
  const Buffer<JointPlayer>& joint_players() const { return joint_players_; }

  // Throws an InputError if the covers cannot serve as weights.
  void require_covers() const;

  // What the trees from `first_tree` up to `end_tree` give to one output.
  struct Part {
    ExplainedTrees trees;
    std::span<const Walk> walks;  // on the host; of the trees that have splits
    double unit;
    double constant;  // the sum of those that have none
  };
  Part part(int32_t output, int32_t first_tree, int32_t end_tree) const;

  int32_t most_players() const { return most_players_; }

  // How many doublings every sum has room for.
  int spare_bits() const { return spare_bits_; }

 private:
  struct Constant {
    int32_t tree;
    float value;
  };

  struct Output {
    int64_t first_walk = 0;
    std::vector<Walk> walks;
    std::vector<Constant> constants;
    double unit = 1;
  };

  class Builder;

  std::vector<Output> outputs_;
  std::string cover_fault_;
  int32_t most_players_ = 0;
  int spare_bits_ = 0;
  Buffer<int32_t> used_columns_;
  Buffer<JointPlayer> joint_players_;
  Buffer<int32_t> derived_players_;
  Buffer<Walk> walks_;
  Buffer<ExplainedSplit> splits_;
  Buffer<float> values_;
  Buffer<uint32_t> category_words_;
  Buffer<PointBatch> batches_;
};

}  // namespace hornbeam
