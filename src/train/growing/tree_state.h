#pragma once

#include <span>
#include <vector>

#include "compute/context.h"
#include "compute/device_link.h"
#include "compute/growth.h"
#include "data/page.h"
#include "params/params.h"
#include "train/growing/histogram_reducer.h"

namespace hornbeam {

// Owns what a TreeView points to, in the back end's memory, and a copy of the nodes on the host.
class TreeState {
 public:
  // Collective. Throws an InputError if the constraints name columns that the data lacks.
  TreeState(const Context& context, const BinnedMatrix& matrix, const Params& params,
            int32_t outputs, int32_t planes, int64_t global_rows);

  // Valid until nodes are next reserved.
  const TreeView& on_device() const { return device_; }

  // Has the nodes fetched so far, and no histograms.
  const TreeView& on_host() const { return host_; }

  int32_t slots() const { return slots_; }
  int64_t histogram_bytes() const { return static_cast<int64_t>(histograms_.bytes()); }

  void set_scales(std::vector<FixedScale> scales);
  void reserve_nodes(int32_t count);

  // Waits for the back end.
  void fetch_nodes(int32_t first, int32_t end);

  // Collective. `link` may be null.
  void offer_link(std::unique_ptr<DeviceLink> link) {
    link_ = connect_if_possible(context_.group, std::move(link));
  }

  // Comes before the builder starts a tree, and tells it the tree's columns and which of those this
  // rank must search. `columns` must hold until they next are new.
  void start_tree(TreeBuilder& builder, std::span<const int32_t> columns, bool are_new);

  // Null in a group of one.
  HistogramSink* sink() { return context_.group.size() > 1 ? &reducer_ : nullptr; }

  // Comes before the builder starts a wave, and names the slots that it will build.
  void expect_histograms(TreeBuilder& builder, std::vector<int32_t> slots);

  // Collective. Adds up what the ranks have summed over their own rows: the histograms and, in a
  // tree's first wave, the root's sums.
  void reduce_histograms(bool has_rows, const Threads& threads);

  // Collective. Gives nodes that have just been fetched the best of all ranks' splits.
  void reduce_splits(int32_t first, int32_t end);

 private:
  template <class T>
  const T* upload(const std::vector<T>& values);

  bool stages() const { return !context_.backend.tree_memory().is_host(); }
  bool sends_to_all(int64_t slots) const;
  void give_columns_to(TreeBuilder& builder) const;
  GradientSum* built_on_host(size_t number);

  Context context_;
  std::shared_ptr<const Binning> binning_;
  TreeView device_{};
  TreeView host_{};
  int32_t slots_;
  std::vector<FixedScale> scales_;
  std::vector<int32_t> monotone_;
  std::vector<std::shared_ptr<const void>> constants_;
  Buffer<FixedScale> device_scales_;
  Buffer<GradientSum> histograms_;
  Buffer<std::byte> device_nodes_;
  Buffer<std::byte> host_nodes_;
  Buffer<GradientSum> staged_;  // a GPU's histograms while they are reduced
  std::vector<int32_t> built_slots_;
  std::span<const int32_t> columns_;
  std::span<const int32_t> own_columns_;
  // Whether every rank gets all sums and searches all columns. Once that has ended it stays so for
  // the tree, because a child's histogram comes from its parent's.
  bool searches_all_ = true;
  std::vector<GradientSum> root_sums_;  // until they have been added up
  HistogramReducer reducer_;
  std::unique_ptr<DeviceLink> link_;
};

}  // namespace hornbeam
