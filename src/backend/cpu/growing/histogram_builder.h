#pragma once

#include <memory>
#include <optional>

#include "backend/cpu/growing/histogram_kernels.h"
#include "backend/cpu/growing/small_nodes.h"
#include "backend/cpu/growing/split_finder.h"
#include "compute/tree_builder.h"

namespace hornbeam::cpu {

// Shares the histograms of a wave, and their search, among the threads. Where it can, one task
// builds a column set of an expansion and searches it at once, so that its cells never leave the
// cache. Otherwise, as for a large node or with several pages, tasks add parts of the rows to
// histograms of their own, which later tasks add up and search.
class HistogramBuilder {
 public:
  struct PageRows {
    const RowPartition& page;
    int64_t first_stripe;
    int64_t end_stripe;
    PlaneSpan planes;
    const GradientPair* gradients;  // from the page's first row on
    int64_t plane_stride;
    bool is_whole;  // whether these are all of this rank's rows, in all planes
  };

  HistogramBuilder(const Machine& machine, const Binning& binning);

  void use_columns(std::span<const int32_t> tree_columns,
                   std::span<const int32_t> searched_columns);
  void start_wave(const TreeView& tree, const WaveView& wave, const TreeStart& start);
  void add(const PageRows& rows);

  // Leaves the whole sums in the nodes' slots. Needed only if they are read before the search.
  void add_up_parts();

  void find_splits();

 private:
  struct Task {
    int32_t expansion;
    int32_t side;  // -1 builds and searches the whole expansion
    int32_t part;
    int32_t parts;
    const ColumnSet* set;  // null builds all sets, for the sink
    double cost;
    bool by_rows = false;  // searches a small expansion without histograms
  };

  // Where the parts of a node's rows are summed: its slot, and then histograms in `partials_`.
  struct NodeParts {
    std::vector<int32_t> partials;
    std::vector<int32_t> written;  // by plane, how many parts hold sums
  };

  struct Worker {
    explicit Worker(Simd simd) : kernels(simd) {}

    HistogramKernels kernels;
    SmallNodeSearch small_nodes;
    std::vector<GradientSum> sums;
  };

  bool is_all(const PageRows& rows) const { return rows.is_whole && sink_ == nullptr; }
  void choose_smaller_children(const RowPartition& page) const;
  int64_t stripes_per_range(const RowPartition& page) const;
  void add_row_range(const PageRows& rows);
  void plan_small_expansions(const RowPartition& page);
  void plan(const PageRows& rows);
  int32_t grant_parts(NodeParts& node, int64_t wanted);
  GradientSum* histogram(int32_t expansion, int32_t side, int32_t part, int32_t plane) const;
  HistogramKernels::Job job_for(const Task& task, int32_t side, int32_t plane,
                                const PageRows& rows) const;
  void build_and_search(const Task& task, const PageRows& rows, Worker& worker);
  bool may_sum_apart(const PageRows& rows) const;
  void build_for_pool(Task task, const PageRows& rows, Worker& worker);
  void finish_expansions(const SearchPlan& plan, bool search);
  void search_by_rows(const Task& task, const PageRows& rows, Worker& worker);

  Machine machine_;
  const Binning& binning_;
  SearchPlan search_plan_;
  SplitFinder finder_;
  std::optional<SearchPlan> whole_plan_;  // of all the tree's columns, if only some are searched
  std::vector<int32_t> tree_columns_;
  std::vector<int32_t> searched_columns_;
  bool columns_are_new_ = true;
  const LaneLayout* layout_ = nullptr;  // the one that `sets_` follow
  std::vector<ColumnSet> sets_;
  SmallNodePlan small_;
  std::vector<std::unique_ptr<Worker>> workers_;

  TreeView tree_{};
  WaveView wave_{};
  bool wide_ = false;
  HistogramSink* sink_ = nullptr;
  std::vector<Task> tasks_;
  std::vector<NodeParts> parts_;  // two for each expansion
  std::vector<bool> searched_;    // by expansion
  std::vector<Buffer<GradientSum>> partials_;
  int32_t partials_in_use_ = 0;
};

}  // namespace hornbeam::cpu
