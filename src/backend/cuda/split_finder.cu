
#include "backend/cuda/column_search.cuh"
#include "backend/cuda/split_finder.cuh"
#include "compute/level_search.h"

namespace hornbeam::cuda {
namespace {

constexpr int kWarpsOfASide = kBlock / kWarp / 2;
constexpr int kSearchBlocksEach = 3;  // on a multiprocessor
constexpr int kSortingThreads = 1024;
constexpr int32_t kMostSharedRanks = 2048;

struct Search {
  TreeView tree;
  WaveView wave;
  SearchPlan plan;
  int32_t columns_each;  // for a block whose warps take a column each
  int32_t warp_blocks;   // how many such blocks an expansion has
  RankedCategory* ranks;
  Split* candidates;
  int32_t candidates_each;  // for a child: those of ranked columns, and then one for each block
  uint32_t* finished;

  // Each expansion has a row of blocks.
  __device__ Split* candidates_of(int32_t side) const {
    return candidates + int64_t{2 * blockIdx.y + side} * candidates_each;
  }

  __device__ SearchPlan::Column ranked_column() const {
    return plan.columns[plan.by_warp + plan.by_thread + blockIdx.x];
  }

  __device__ bool may_use(const NodeSearch& search, int32_t side, int32_t column) const {
    return wave.samples(blockIdx.y, side, column) && search.allows(column);
  }
};

struct Better {
  __device__ Split operator()(Split a, const Split& b) const {
    a.keep_better(b);
    return a;
  }
};

// accumulate_column, by a block for each column of each expansion.
__global__ void __launch_bounds__(kBlock)
    accumulate_ranked_columns(const __grid_constant__ Search work) {
  await_earlier_kernels();
  const Expansion expansion = work.wave.expansions[blockIdx.y];
  if (!work.tree.nodes[expansion.left].exists()) return;
  const BinnedColumn column = work.ranked_column().binned;
  for_each_built(work.tree, expansion, column, [&](ColumnUpdate cells) {
    if (threadIdx.x == 0) cells.built[0] = {};
    block_running_sum(
        column.bins, [&](int32_t bin) { return cells.built[bin + 1]; },
        [&](int32_t bin, GradientSum running) { cells.store(bin + 1, running); });
  });
}

// Vector leaves have too many planes for one warp, so a warp takes one plane of a column.
__global__ void __launch_bounds__(kBlock) accumulate_planes(const __grid_constant__ Search work) {
  await_earlier_kernels();
  const Expansion expansion = work.wave.expansions[blockIdx.y];
  const int64_t task = int64_t{blockIdx.x} * (kBlock / kWarp) + threadIdx.x / kWarp;
  const int64_t plane = task / work.plan.by_warp;
  if (plane >= work.tree.planes() || !work.tree.nodes[expansion.left].exists()) return;
  const BinnedColumn column = work.plan.columns[task % work.plan.by_warp].binned;
  for (int32_t side = 0; side < expansion.children(); ++side) {
    const ColumnUpdate cells(work.tree, expansion, side, static_cast<int32_t>(plane), column);
    if (cells.built != nullptr) accumulate_in_warp(cells, column.bins);
  }
}

// A bitonic network in which every exchange puts the smaller first, so any count will do.
__device__ void sort_together(RankedCategory* ranks, int32_t count) {
  const auto exchange_across = [&](int32_t top_bit, int32_t flipped_bits) {
    __syncthreads();
    for (int32_t pair = threadIdx.x;; pair += kSortingThreads) {
      const int32_t low = pair + (pair & -top_bit);  // with a 0 put in at that bit
      if (low >= count) break;
      const int32_t high = low ^ flipped_bits;
      if (high >= count) continue;
      const RankedCategory first = ranks[low];
      const RankedCategory second = ranks[high];
      if (second < first) ranks[low] = second, ranks[high] = first;
    }
  };
  for (int32_t run = 1; run < count; run *= 2) {
    exchange_across(run, 2 * run - 1);
    for (int32_t distance = run / 2; distance > 0; distance /= 2)
      exchange_across(distance, distance);
  }
  __syncthreads();
}

__device__ Split search_ranked(const NodeSearch& search, int32_t index, const BinnedColumn& column,
                               RankedCategory* ranks) {
  for (int32_t bin = threadIdx.x; bin < column.bins; bin += kSortingThreads) {
    ranks[bin] = search.rank(column, bin + 1);
  }
  sort_together(ranks, column.bins);
  Split best;
  for (int32_t choice = threadIdx.x; choice < 2 * search.most_taken(column);
       choice += kSortingThreads) {
    const bool from_top = choice % 2 != 0;
    const int32_t taken = choice / 2 + 1;
    const auto taken_sum = [&](int32_t plane) {
      return search.sum_from_end(column, plane, ranks, from_top, taken);
    };
    search.try_ranked(index, column, ranks, from_top, taken, taken_sum, best);
  }
  return best;
}

// A block takes one column of one child.
__global__ void __launch_bounds__(kSortingThreads)
    search_ranked_columns(const __grid_constant__ Search work) {
  __shared__ RankedCategory few_ranks[kMostSharedRanks];
  await_earlier_kernels();
  const Expansion expansion = work.wave.expansions[blockIdx.y];
  const int32_t side = blockIdx.z;
  if (side >= expansion.children() || !work.tree.nodes[expansion.left].exists()) return;
  const auto [column, index, first_rank] = work.ranked_column();
  RankedCategory* ranks = column.bins <= kMostSharedRanks
                              ? few_ranks
                              : work.ranks + (2 * blockIdx.y + side) * work.plan.ranks + first_rank;
  const NodeSearch search(work.tree, expansion.left + side);
  Split best;
  if (work.may_use(search, side, index)) best = search_ranked(search, index, column, ranks);
  best = block_reduce<kSortingThreads>(best, Better());
  if (threadIdx.x == 0) work.candidates_of(side)[blockIdx.x] = best;
}

__device__ __forceinline__ void record_categories(const TreeView& tree, const NodeSearch& search,
                                                  int32_t node, const Split& split,
                                                  const BinnedColumn& column) {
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

// A block's even warps work for the left child, and the odd ones for the right.
__device__ int32_t my_side() { return threadIdx.x / kWarp % 2; }
__device__ int32_t my_place_in_side() {
  return threadIdx.x / (2 * kWarp) * kWarp + threadIdx.x % kWarp;
}

__device__ Split best_of_my_side(const Split& mine) {
  __shared__ alignas(Split) std::byte storage[2 * kWarpsOfASide * sizeof(Split)];
  Split* of_warps = reinterpret_cast<Split*>(storage);
  Split best = warp_reduce(mine, Better());
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = best;
  __syncthreads();
  for (int warp = 0; warp < kWarpsOfASide; ++warp) best.keep_better(of_warps[2 * warp + my_side()]);
  return best;
}

// Whether this block is the last of its row to get here, and so can see what the others wrote.
__device__ bool finishes_last(uint32_t* finished) {
  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(finished + blockIdx.y, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return __syncthreads_or(is_last) != 0;
}

// `search` is that of this thread's side, if it has a child.
__device__ __forceinline__ void record_splits(const Search& work, const TreeView& tree,
                                              const Expansion& expansion, const NodeSearch& search,
                                              bool has_child) {
  Split best;
  const int32_t end = has_child ? work.candidates_each : 0;
  for (int32_t i = my_place_in_side(); i < end; i += kBlock / 2) {
    best.keep_better(work.candidates_of(my_side())[i]);
  }
  best = best_of_my_side(best);
  if (has_child && search.accepts(best)) {
    const int32_t node = expansion.left + my_side();
    if (my_place_in_side() == 0) tree.nodes[node].split = best;
    const BinnedColumn column = tree.binning.columns[best.column];
    const int32_t planes = column.categorical ? 0 : tree.planes();
    for (int32_t plane = my_place_in_side(); plane < planes; plane += kBlock / 2) {
      tree.nodes.left_sums(node)[plane] = search.simple_left_sum(best, column, plane);
    }
  }
  if (!work.plan.has_categories) return;
  __syncthreads();
  for (int32_t node = expansion.left; node < expansion.left + expansion.children(); ++node) {
    const Split split = tree.nodes[node].split;
    if (!split.exists()) continue;
    const BinnedColumn column = tree.binning.columns[split.column];
    if (column.categorical) record_categories(tree, NodeSearch(tree, node), node, split, column);
  }
}

// Most trees have one plane and no constraints, and many try every threshold. Told so, the compiler
// drops most of the search.
enum class TreeKind { kGeneral, kPlain, kPlainWithDraws };

// Calls use(the tree's kind, as a constant).
template <class Use>
void with_kind_of(const TreeView& tree, const Use& use) {
  if (tree.planes() > 1 || tree.monotone != nullptr || tree.interaction_sets != nullptr) {
    use(std::integral_constant<TreeKind, TreeKind::kGeneral>());
  } else if (tree.rules.random_thresholds > 0) {
    use(std::integral_constant<TreeKind, TreeKind::kPlainWithDraws>());
  } else {
    use(std::integral_constant<TreeKind, TreeKind::kPlain>());
  }
}

template <TreeKind kKind>
__device__ TreeView specialised(TreeView tree) {
  if (kKind == TreeKind::kPlain) tree.rules.random_thresholds = 0;
  if (kKind != TreeKind::kGeneral) {
    tree.nodes.planes = tree.rules.outputs = 1;
    tree.rules.regularisation.bounded = false;
    tree.monotone = nullptr;
    tree.interaction_sets = nullptr;
  }
  return tree;
}

// A block takes some columns of one expansion, and the last to finish records the best splits.
template <TreeKind kKind>
__global__ void __launch_bounds__(kBlock, kSearchBlocksEach)
    search_columns(const __grid_constant__ Search work) {
  await_earlier_kernels();
  const TreeView tree = specialised<kKind>(work.tree);
  const SearchPlan& plan = work.plan;
  const Expansion expansion = work.wave.expansions[blockIdx.y];
  if (!tree.nodes[expansion.left].exists()) return;
  const bool by_warp = blockIdx.x < work.warp_blocks;
  const bool is_vector = tree.rules.outputs > 1;
  // log2 of the threads that share a column.
  const int32_t lane_shift = !by_warp ? 0 : is_vector ? 7 : 5;
  const int32_t first = by_warp ? blockIdx.x * work.columns_each
                                : plan.by_warp + (blockIdx.x - work.warp_blocks) * kBlock;
  const int32_t end = by_warp ? lesser(first + work.columns_each, plan.by_warp)
                              : lesser(first + kBlock, plan.by_warp + plan.by_thread);
  if (const int32_t at = first + (threadIdx.x >> lane_shift); at < end) {
    const BinnedColumn column = plan.columns[at].binned;
    if (!by_warp) {
      accumulate_column(tree, expansion, column);
    } else if (!is_vector) {
      for_each_built(tree, expansion, column,
                     [&](ColumnUpdate cells) { accumulate_in_warp(cells, column.bins); });
    }
  }
  if (tree.rules.symmetric) return;
  const bool has_child = my_side() < expansion.children();
  const NodeSearch search(tree, expansion.left + (has_child ? my_side() : 0));
  const ThresholdScreen screen(tree, search);
  __syncthreads();

  Split best;
  for (int32_t at = first + (my_place_in_side() >> lane_shift); has_child && at < end;
       at += kBlock / 2 >> lane_shift) {
    const auto [column, index, first_rank] = plan.columns[at];
    if (!work.may_use(search, my_side(), index)) continue;
    if (by_warp && !column.categorical && !is_vector && !search.draws_thresholds(column)) {
      screen.search(index, column, best);
      continue;
    }
    search.try_column(index, column, best, my_place_in_side() & ((1 << lane_shift) - 1),
                      1 << lane_shift);
  }
  best = best_of_my_side(best);
  if (my_place_in_side() == 0) work.candidates_of(my_side())[plan.ranked + blockIdx.x] = best;
  if (finishes_last(work.finished)) record_splits(work, tree, expansion, search, has_child);
}

// A block takes one column at a time, and the last to finish records the level's split.
template <TreeKind kKind>
__global__ void __launch_bounds__(kBlock) search_level(const __grid_constant__ Search work) {
  __shared__ alignas(Split) std::byte storage[sizeof(Split)];
  await_earlier_kernels();
  const TreeView tree = specialised<kKind>(work.tree);
  const LevelSearch level(tree, work.wave);
  if (level.is_empty()) return;
  Split best;
  for (int32_t at = blockIdx.x; at < work.plan.by_warp + work.plan.by_thread; at += gridDim.x) {
    const auto [column, index, first_rank] = work.plan.columns[at];
    if (level.may_use(index)) level.try_column(index, column, best, threadIdx.x, kBlock);
  }
  best = block_reduce(best, Better());
  if (threadIdx.x == 0) work.candidates[blockIdx.x] = best;
  if (!finishes_last(work.finished)) return;
  best = {};
  for (uint32_t block = threadIdx.x; block < gridDim.x; block += kBlock)
    best.keep_better(work.candidates[block]);
  best = block_reduce(best, Better());
  Split& chosen = *reinterpret_cast<Split*>(storage);
  if (threadIdx.x == 0) chosen = level.accepts(best) ? best : Split();
  __syncthreads();
  if (!chosen.exists()) return;
  level.for_each_node([&](int32_t node) { level.record(node, chosen); }, threadIdx.x, kBlock);
}

// A column for each pair of warps is done soonest, but two keep every warp busy throughout.
int32_t columns_for_a_block(const Gpu& gpu, int32_t columns, int32_t expansions) {
  const int32_t at_once = kWarpsOfASide * kSearchBlocksEach * gpu.multiprocessors();
  return int64_t{columns} * expansions <= at_once ? kWarpsOfASide : 2 * kWarpsOfASide;
}

}  // namespace

void SplitFinder::use_columns(const Binning& binning, const SplitRules& rules,
                              std::span<const int32_t> tree_columns) {
  // A thread alone is slow to finish, which only pays when there are many small columns.
  constexpr int32_t kMostBinsForAThread = 32;
  std::vector<SearchPlan::Column> columns;
  std::vector<SearchPlan::Column> small;
  std::vector<SearchPlan::Column> ranked;
  int32_t ranks = 0;
  bool has_categories = false;
  for (const int32_t index : tree_columns) {
    const BinnedColumn& column = binning.columns[index];
    has_categories |= column.categorical;
    if (rules.ranks_categories(column)) {
      ranked.push_back({column, index, ranks});
      if (column.bins > kMostSharedRanks) ranks += column.bins;
    } else {
      (column.bins <= kMostBinsForAThread ? small : columns).push_back({column, index});
    }
  }
  const auto by_thread = static_cast<int32_t>(small.size() >= kBlock ? small.size() : 0);
  const auto by_warp = static_cast<int32_t>(columns.size() + small.size()) - by_thread;
  columns.insert(columns.end(), small.begin(), small.end());
  columns.insert(columns.end(), ranked.begin(), ranked.end());
  plan_ = {gpu_.upload<SearchPlan::Column>(columns, columns_),
           by_warp,
           by_thread,
           static_cast<int32_t>(ranked.size()),
           ranks,
           has_categories};
}

void SplitFinder::find(const TreeView& tree, const WaveView& wave) {
  const int32_t columns_each =
      tree.rules.outputs > 1 ? 1 : columns_for_a_block(gpu_, plan_.by_warp, wave.size);
  const int32_t warp_blocks = ceil_div(plan_.by_warp, columns_each);
  const int32_t blocks = greater(1, warp_blocks + ceil_div(plan_.by_thread, kBlock));
  const int32_t candidates_each = plan_.ranked + blocks;
  ranks_.ensure(gpu_, 2 * wave.size * plan_.ranks, Residence::kResident);
  const int32_t level_blocks =
      tree.rules.symmetric ? lesser(plan_.by_warp + plan_.by_thread, 8 * gpu_.multiprocessors())
                           : 0;
  candidates_.ensure(gpu_, int64_t{2} * wave.size * candidates_each + level_blocks,
                     Residence::kResident);
  if (finished_.size() < wave.size) finished_ = Buffer<uint32_t>::zeros(gpu_, wave.size);
  const Search work{tree,
                    wave,
                    plan_,
                    columns_each,
                    warp_blocks,
                    ranks_.data(),
                    candidates_.data(),
                    candidates_each,
                    finished_.data()};
  if (tree.rules.outputs > 1) {
    const int64_t warps = int64_t{plan_.by_warp} * tree.planes();
    gpu_.launch_early(accumulate_planes,
                      {dim3(ceil_div<int64_t>(warps, kBlock / kWarp), wave.size)}, work);
  }
  gpu_.launch_early(accumulate_ranked_columns, {dim3(plan_.ranked, wave.size)}, work);
  gpu_.launch_early(search_ranked_columns, {dim3(plan_.ranked, wave.size, 2), kSortingThreads},
                    work);
  with_kind_of(tree, [&](auto kind) {
    gpu_.launch_early(search_columns<kind.value>, {dim3(blocks, wave.size)}, work);
    gpu_.launch_early(search_level<kind.value>, {dim3(level_blocks)}, work);
  });
}

}  // namespace hornbeam::cuda
