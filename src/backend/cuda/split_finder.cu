#include <algorithm>

#include "backend/cuda/block.cuh"
#include "backend/cuda/split_finder.cuh"

namespace hornbeam::cuda {
namespace {

// Only thread 0 gets the result.
__device__ Split best_in_block(const Split& mine) {
  return block_reduce(mine, [](Split a, const Split& b) {
    a.keep_better(b);
    return a;
  });
}

// accumulate_column, by a whole block.
__device__ void accumulate_together(const TreeView& tree, const Expansion& expansion,
                                    const BinnedColumn& column) {
  for_each_built(tree, expansion, column, [&](ColumnUpdate cells) {
    if (threadIdx.x == 0) cells.built[0] = {};
    block_running_sum(
        column.bins, [&](int32_t bin) { return cells.built[bin + 1]; },
        [&](int32_t bin, GradientSum running) { cells.store(bin + 1, running); });
  });
  __syncthreads();
}

// A bitonic network in which every exchange puts the smaller first, so any count will do.
__device__ void sort_together(RankedCategory* ranks, int32_t count) {
  const auto exchange_across = [&](int32_t flipped_bits) {
    __syncthreads();
    for (int32_t low = threadIdx.x; low < count; low += kBlock) {
      const int32_t high = low ^ flipped_bits;
      if (low < high && high < count && ranks[high] < ranks[low]) {
        const RankedCategory smaller = ranks[high];
        ranks[high] = ranks[low];
        ranks[low] = smaller;
      }
    }
  };
  for (int32_t run = 1; run < count; run *= 2) {
    exchange_across(2 * run - 1);
    for (int32_t distance = run / 2; distance > 0; distance /= 2) exchange_across(distance);
  }
  __syncthreads();
}

__device__ void search_ranked(const NodeSearch& search, int32_t index, const BinnedColumn& column,
                              RankedCategory* ranks, Split& best) {
  for (int32_t bin = threadIdx.x; bin < column.bins; bin += kBlock) {
    ranks[bin] = search.rank(column, bin + 1);
  }
  sort_together(ranks, column.bins);
  for (int32_t choice = threadIdx.x; choice < 2 * search.most_taken(column); choice += kBlock) {
    const bool from_top = choice % 2 != 0;
    const int32_t taken = choice / 2 + 1;
    const auto taken_sum = [&](int32_t plane) {
      return search.sum_from_end(column, plane, ranks, from_top, taken);
    };
    search.try_ranked(index, column, ranks, from_top, taken, taken_sum, best);
  }
}

// A block takes one column of one expansion, or kBlock small columns.
__global__ void __launch_bounds__(kBlock, 3)
    search_columns(const __grid_constant__ TreeView tree, WaveView wave, SearchPlan plan,
                   RankedCategory* ranks, Split* candidates) {
  const int32_t number = blockIdx.y;
  const Expansion expansion = wave.expansions[number];
  if (!tree.nodes[expansion.left].exists()) return;
  const bool together = blockIdx.x < plan.by_block;
  const int32_t position =
      together ? blockIdx.x : plan.by_block + (blockIdx.x - plan.by_block) * kBlock + threadIdx.x;
  const bool has_column = position < plan.by_block + plan.by_thread;
  const auto [index, first_rank] = plan.columns[has_column ? position : 0];
  const BinnedColumn column = tree.binning.columns[index];
  if (together) {
    accumulate_together(tree, expansion, column);
  } else if (has_column) {
    accumulate_column(tree, expansion, column);
  }
  for (int32_t side = 0; side < expansion.children(); ++side) {
    const NodeSearch search(tree, expansion.left + side);
    Split best;
    if (has_column && wave.samples(number, side, index) && search.allows(index)) {
      if (tree.rules.ranks_categories(column)) {
        search_ranked(search, index, column, ranks + number * plan.ranks + first_rank, best);
      } else {
        const bool any_missing = search.has_missing(column);
        for (int32_t bin = together ? threadIdx.x : 0; bin < column.bins;
             bin += together ? kBlock : 1) {
          search.try_code(index, column, bin + 1, any_missing, best);
        }
      }
    }
    best = best_in_block(best);
    if (threadIdx.x == 0) candidates[int64_t{2 * number + side} * gridDim.x + blockIdx.x] = best;
  }
}

__device__ void record_categories(const TreeView& tree, const NodeSearch& search, int32_t node,
                                  const Split& split, const BinnedColumn& column) {
  for (int32_t word = threadIdx.x / kWarp; word < tree.nodes.category_words;
       word += kBlock / kWarp) {
    const int32_t code = word * kWarp + threadIdx.x % kWarp;
    const uint32_t bits = __ballot_sync(kAllLanes, search.sends_right(split, column, code));
    if (threadIdx.x % kWarp == 0) tree.nodes.right_codes(node)[word] = bits;
  }
  __syncthreads();
  for (int32_t plane = 0; plane < tree.planes(); ++plane) {
    const GradientSum left =
        block_reduce(search.category_left_sum(column, plane, threadIdx.x, kBlock), Plus());
    if (threadIdx.x == 0) tree.nodes.left_sums(node)[plane] = left;
  }
}

// A block for each child.
__global__ void __launch_bounds__(kBlock)
    record_splits(const __grid_constant__ TreeView tree, WaveView wave, const Split* candidates,
                  int32_t candidates_each) {
  const Expansion expansion = wave.expansions[blockIdx.x / 2];
  const int32_t side = blockIdx.x % 2;
  const int32_t node = expansion.left + side;
  if (side >= expansion.children() || !tree.nodes[node].exists()) return;
  Split best;
  for (int32_t i = threadIdx.x; i < candidates_each; i += kBlock) {
    best.keep_better(candidates[int64_t{blockIdx.x} * candidates_each + i]);
  }
  best = best_in_block(best);
  const NodeSearch search(tree, node);
  if (threadIdx.x == 0 && search.accepts(best)) tree.nodes[node].split = best;
  __syncthreads();
  const Split split = tree.nodes[node].split;
  if (!split.exists()) return;
  const BinnedColumn column = tree.binning.columns[split.column];
  if (column.categorical) return record_categories(tree, search, node, split, column);
  for (int32_t plane = threadIdx.x; plane < tree.planes(); plane += kBlock) {
    tree.nodes.left_sums(node)[plane] = search.simple_left_sum(split, column, plane);
  }
}

}  // namespace

void SplitFinder::use_columns(const Binning& binning, const SplitRules& rules,
                              std::span<const int32_t> tree_columns) {
  // A thread alone is slow to finish, which only pays when there are many small columns.
  constexpr int32_t kMostBinsForAThread = 32;
  std::vector<SearchPlan::Column> columns;
  std::vector<SearchPlan::Column> small;
  int32_t ranks = 0;
  for (const int32_t index : tree_columns) {
    const BinnedColumn& column = binning.columns[index];
    const bool ranked = rules.ranks_categories(column);
    (!ranked && column.bins <= kMostBinsForAThread ? small : columns).push_back({index, ranks});
    if (ranked) ranks += column.bins;
  }
  const auto by_thread = static_cast<int32_t>(small.size() >= kBlock ? small.size() : 0);
  columns.insert(columns.end(), small.begin(), small.end());
  plan_ = {gpu_.upload<SearchPlan::Column>(columns, columns_),
           static_cast<int32_t>(columns.size()) - by_thread, by_thread, ranks};
}

void SplitFinder::find(const TreeView& tree, const WaveView& wave) {
  ranks_.ensure(gpu_, wave.size * plan_.ranks, Residence::kResident);
  candidates_.ensure(gpu_, int64_t{2} * wave.size * plan_.blocks(), Residence::kResident);
  gpu_.launch(search_columns, {dim3(plan_.blocks(), wave.size)}, tree, wave, plan_, ranks_.data(),
              candidates_.data());
  gpu_.launch(record_splits, {dim3(2 * wave.size)}, tree, wave, candidates_.data(), plan_.blocks());
}

}  // namespace hornbeam::cuda
