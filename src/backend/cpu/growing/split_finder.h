#pragma once

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "backend/cpu/growing/ranked_search.h"
#include "backend/cpu/growing/search_plan.h"
#include "backend/cpu/growing/threshold_search.h"
#include "backend/cpu/machine.h"

namespace hornbeam::cpu {

// Collects the best split of each child of a wave from any number of searches.
class SplitFinder {
 public:
  class Search;

  SplitFinder(const Machine& machine, const SearchPlan& plan) : machine_(machine), plan_(plan) {}

  void start_wave(const TreeView& tree, const WaveView& wave, bool wide);

  // Writes the winners to the nodes.
  void finish_wave();

 private:
  struct Best {
    Split split;
    GradientSum left{};  // if found in a numeric column of a single plane
  };
  struct alignas(64) Bests {
    // Held for nanoseconds, where a thread that slept on a mutex would lose many microseconds.
    void lock() {
      while (busy.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
    }
    void unlock() { busy.clear(std::memory_order_release); }

    std::atomic_flag busy;
    std::array<Best, 2> children;
  };

  void record(int32_t node, const Best& best) const;

  Machine machine_;
  const SearchPlan& plan_;
  TreeView tree_{};
  WaveView wave_{};
  bool wide_ = false;
  std::vector<Bests> bests_;  // by expansion
};

// One thread's search of some of an expansion's items.
class SplitFinder::Search {
 public:
  Search(SplitFinder& finder, int32_t number);

  // Completes the children's histograms in the item's cells and searches them, while they are in
  // the cache. `fresh` is null, or holds the built child's sums in place of its slot, which needs a
  // single plane and a single built child. The last children's numeric sums are not kept.
  void search(const SearchItem& item, const GradientSum* fresh);

  // For a caller that makes a numeric column's running sums itself.
  bool may_use(int32_t side, int32_t column) const;
  const ThresholdSearch& thresholds(int32_t side) const { return thresholds_[side]; }
  const Split& best(int32_t side) const { return best_[side].split; }
  void search_thresholds(int32_t side, int32_t index, const GradientSum* running);

  void finish();

 private:
  using Running = std::array<GradientSum*, 2>;

  Running complete(const SearchItem& item, const GradientSum* fresh, bool keep);
  void search_run(int32_t side, const SearchItem& item, const GradientSum* running);

  SplitFinder& finder_;
  const TreeView& tree_;
  int32_t number_;
  Expansion expansion_;
  std::array<NodeSearch, 2> nodes_;
  std::array<ThresholdSearch, 2> thresholds_;
  std::array<Best, 2> best_;
  RankedSearch ranked_;
  alignas(64) std::array<std::array<GradientSum, ColumnRun::kMostCells + 8>, 2> scratch_;
};

}  // namespace hornbeam::cpu
