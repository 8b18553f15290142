#pragma once

#include <span>
#include <vector>

#include "base/threads.h"
#include "compute/device_link.h"
#include "compute/growth.h"

namespace hornbeam {

// Takes a built histogram of one plane while it is still in the cache. Any thread may call it.
class HistogramSink {
 public:
  virtual ~HistogramSink() = default;

  // Whether it takes those of the current wave.
  virtual bool is_open() const = 0;

  // `cells` are the sums over all of this rank's rows, which then need not be written to `slot`.
  virtual void take(GradientSum* slot, const GradientSum* cells) = 0;
};

struct TreeStart {
  // A plane of this rank's rows for each of the tree's planes, unchanged until the tree is done.
  const GradientPair* gradients;
  bool wide;            // whether rows have up to kWideBits, and not kNarrowBits
  bool drops_rows;      // whether many rows take no part, and are worth leaving out
  HistogramSink* sink;  // null unless histograms are read between building and searching
};

// A node of the finished tree, whose right child follows its left.
struct FinishedNode {
  int32_t left = -1;    // -1 at a leaf
  int32_t growth = -1;  // its growth node; -1 if the parent's rows were never divided
  Router router{};      // at a split; points into the back end's memory
};

// On the host.
struct FinishedTree {
  std::span<const FinishedNode> nodes;
  std::span<const float> leaf_values;  // the same number for each node

  int32_t outputs() const { return static_cast<int32_t>(leaf_values.size() / nodes.size()); }
};

// A back end's share of growing trees on one binned matrix. It keeps the fixed-point gradients and
// each node's rows. The grower owns the nodes and histograms, and makes every decision.
class TreeBuilder {
 public:
  virtual ~TreeBuilder() = default;

  // Whether calls only queue work, so that reading a result costs a wait.
  virtual bool queues_work() const = 0;

  // Not yet connected. Null if histograms can only be added up over the ranks through the host.
  virtual std::unique_ptr<DeviceLink> make_link() const { return nullptr; }

  // Those that may work on its histograms on the host.
  virtual Threads host_threads() const { return Threads(1); }

  // One range for each plane.
  virtual std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes) = 0;

  // The columns that trees may use from now on: ascending, on the host, and all with bins. If
  // there are several ranks, `searched` may be only some of them, and other ranks search the rest.
  // Between two waves it may be called with the same columns, and fewer that are searched.
  virtual void use_columns(const SplitRules& rules, std::span<const int32_t> columns,
                           std::span<const int32_t> searched) = 0;

  // Puts all rows in node 0, and writes this rank's sums there.
  virtual void start_tree(const TreeView& tree, const TreeStart& start) = 0;

  // Opens the children, numbered below `node_count`. The views hold until the next wave.
  virtual void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) = 0;

  // Page by page, divides the rows among the children and sums them into the histograms that are
  // built. Cells of code 0, of columns outside the tree's, and of a rank with no rows are
  // undefined. With a single rank, a back end may build the other child, and finish later.
  virtual void build_histograms() = 0;

  // Completes the children's histograms in the searched columns, and records each child's best
  // split among those, and its left sums. In a symmetric tree the wave is a whole level, and its
  // nodes get the split of a LevelSearch.
  virtual void find_splits() = 0;

  // Adds each row's leaf values to `margins`, whether or not the row took part.
  virtual void add_leaf_values(const FinishedTree& finished, float* margins) = 0;
};

}  // namespace hornbeam
