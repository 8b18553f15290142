#pragma once

#include <array>
#include <vector>

#include "backend/cpu/growing/column_sets.h"
#include "backend/cpu/growing/fixed_gradients.h"
#include "backend/cpu/growing/row_partition.h"
#include "backend/cpu/growing/split_finder.h"

// A node with few rows leaves most cells of a histogram empty, so its numeric lanes are searched
// straight from its rows, and their cells in its slot hold nothing. Its descendants have fewer rows
// still, and so never ask for them. This needs a single plane, and all the node's rows in one page.
namespace hornbeam::cpu {

// How the small expansions of one tree are searched.
struct SmallNodePlan {
  SmallNodePlan() = default;
  // Each node may use `node_share` of the tree's columns.
  SmallNodePlan(const Binning& binning, const LaneLayout& layout,
                std::span<const int32_t> tree_columns, double node_share);

  int64_t most_rows = -1;               // in both children together
  std::vector<ColumnSet> by_rows;       // single numeric byte columns
  std::vector<ColumnSet> by_histogram;  // all others
};

// The share of the tree's columns that the wave's first node may use.
double node_share(const WaveView& wave, std::span<const int32_t> tree_columns);

// One thread's means of searching small nodes.
class SmallNodeSearch {
 public:
  // Searches a set of SmallNodePlan::by_rows for `node`, which is the search's child on `side`.
  void search(SplitFinder::Search& search, int32_t side, int32_t node, const ColumnSet& set,
              const RowPartition& page, const FixedGradients& gradients);

 private:
  struct Row {
    CellVector term;
    const uint8_t* codes;
  };
  using CodeBits = std::array<uint64_t, kByteCodes / 64>;

  void fetch_rows(int32_t node, const ColumnSet& set, const RowPartition& page,
                  const FixedGradients& gradients);
  CodeBits add_rows(size_t byte);
  int32_t sum_occupied_codes(const ColumnSet::Part& lane);
  void sum_all_codes(const ColumnSet::Part& lane);

  std::vector<Row> rows_;
  std::array<GradientSum, kByteCodes> cells_{};  // all zero between uses
  std::array<GradientSum, kByteCodes> running_{};
};

}  // namespace hornbeam::cpu
