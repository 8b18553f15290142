#include "backend/cpu/growing/histogram_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hornbeam::cpu {
namespace {

// Costs are in updates of a byte column. Interrupts are noticed between tasks.
constexpr double kLongestTask = 2e8;
constexpr double kShortestTask = 2e4;
constexpr double kCostToSearchCell = 5;
constexpr double kCostOfPartialCell = 8;

// A worker sums a set of up to this many cells in memory of its own, which stays in its cache.
constexpr int32_t kMostOwnCells = 1 << 16;

double cost_per_row(const ColumnSet& set, const PageView& page) {
  constexpr double kFetch = 6;
  if (set.storage == Storage::kSparse) {
    return kFetch +
           3.0 * static_cast<double>(page.row_starts[page.rows]) / static_cast<double>(page.rows);
  }
  return kFetch + static_cast<double>(set.parts.size()) * (set.storage == Storage::kBytes ? 1 : 3);
}

}  // namespace

HistogramBuilder::HistogramBuilder(const Machine& machine, const Binning& binning)
    : machine_(machine),
      binning_(binning),
      search_plan_(binning),
      finder_(machine, search_plan_),
      workers_(machine.threads.count()) {}

void HistogramBuilder::use_columns(std::span<const int32_t> tree_columns,
                                   std::span<const int32_t> searched_columns) {
  searched_columns_.assign(searched_columns.begin(), searched_columns.end());
  tree_columns_.assign(tree_columns.begin(), tree_columns.end());
  columns_are_new_ = true;
  layout_ = nullptr;
}

void HistogramBuilder::start_wave(const TreeView& tree, const WaveView& wave,
                                  const TreeStart& start) {
  tree_ = tree;
  wave_ = wave;
  wide_ = start.wide;
  sink_ = start.sink;
  if (std::exchange(columns_are_new_, false)) {
    search_plan_.use_columns(searched_columns_, tree.planes() == 1);
    if (!whole_plan_ && searched_columns_ != tree_columns_) whole_plan_.emplace(binning_);
    if (whole_plan_) whole_plan_->use_columns(tree_columns_, true);
  }
  finder_.start_wave(tree, wave, wide_);
  parts_.resize(greater<size_t>(parts_.size(), size_t{2} * wave.size));
  for (NodeParts& node : std::span(parts_).first(size_t{2} * wave.size)) {
    node.partials.clear();
    node.written.assign(tree.planes(), 0);
  }
  searched_.assign(wave.size, false);
  partials_in_use_ = 0;
}

// The child to build was chosen by its hessians, which all pages and ranks agree on. Here the
// numbers of rows are known, and are a better guide.
void HistogramBuilder::choose_smaller_children(const RowPartition& page) const {
  for (const Expansion& expansion : std::span(wave_.expansions, wave_.size)) {
    if (expansion.children() == 1) continue;
    GrowthNode& left = tree_.nodes[expansion.left];
    GrowthNode& right = tree_.nodes[expansion.left + 1];
    if (left.built == right.built) continue;
    const auto count = [&](int32_t node) { return page.count_rows(node, 0, page.stripes()); };
    if (left.built == (count(expansion.left) > count(expansion.left + 1))) {
      std::swap(left.built, right.built);
      std::swap(left.slot, right.slot);
    }
  }
}

int32_t HistogramBuilder::grant_parts(NodeParts& node, int64_t wanted) {
  const int64_t cells = tree_.planes() * tree_.cells;
  const Budget* budget = Budget::current();
  const int64_t bytes = budget != nullptr ? budget->share() / 4 : int64_t{256} << 20;
  const int64_t affordable = bytes / (cells * int64_t{sizeof(GradientSum)});
  while (std::ssize(node.partials) + 1 < wanted && partials_in_use_ < affordable) {
    if (partials_in_use_ == std::ssize(partials_)) {
      partials_.emplace_back(host_memory(), cells, Residence::kResident);
    }
    node.partials.push_back(partials_in_use_++);
  }
  return static_cast<int32_t>(lesser(wanted, std::ssize(node.partials) + 1));
}

void HistogramBuilder::plan_small_expansions(const RowPartition& page) {
  for (int32_t number = 0; number < wave_.size; ++number) {
    const Expansion& expansion = wave_.expansions[number];
    if (!tree_.nodes[expansion.left].exists()) continue;
    const int64_t count = page.count_rows(greater(expansion.parent, 0), 0, page.stripes());
    if (count > small_.most_rows) continue;
    searched_[number] = true;
    for (const ColumnSet& set : small_.by_rows) tasks_.push_back({number, -1, 0, 1, &set, 0, true});
    for (const ColumnSet& set : small_.by_histogram) {
      tasks_.push_back({number, -1, 0, 1, &set, kCostToSearchCell * set.cells});
    }
  }
}

void HistogramBuilder::plan(const PageRows& rows) {
  const double planes = rows.planes.end - rows.planes.first;
  const double cost_to_search = is_all(rows) ? kCostToSearchCell : 1;
  const auto cost_of = [&](const ColumnSet& set, double count) {
    return (count * cost_per_row(set, rows.page.view()) + cost_to_search * set.cells) * planes;
  };
  const auto is_built = [&](int32_t number, int32_t side) {
    const Expansion& expansion = wave_.expansions[number];
    return !searched_[number] && side < expansion.children() &&
           tree_.nodes[expansion.left + side].built;
  };
  std::vector<std::array<double, 2>> counts(wave_.size);
  double total_rows = 0;
  for (int32_t number = 0; number < wave_.size; ++number) {
    for (int32_t side = 0; side < 2; ++side) {
      if (!is_built(number, side)) continue;
      total_rows += counts[number][side] = static_cast<double>(rows.page.count_rows(
          wave_.expansions[number].left + side, rows.first_stripe, rows.end_stripe));
    }
  }
  double total_cost = 0;
  for (const ColumnSet& set : sets_)
    total_cost += cost_of(set, total_rows / wave_.size) * wave_.size;
  const int threads = machine_.threads.count();
  const double fair_cost =
      clamped(total_cost / (threads == 1 ? 1 : 2 * threads), kShortestTask, kLongestTask);

  const bool may_hand_over = rows.is_whole && sink_ != nullptr && sink_->is_open() &&
                             may_sum_apart(rows) && tree_.cells <= kMostOwnCells;

  for (int32_t number = 0; number < wave_.size; ++number) {
    if (searched_[number] || !tree_.nodes[wave_.expansions[number].left].exists()) continue;
    const double count = counts[number][0] + counts[number][1];
    searched_[number] = is_all(rows) && std::ranges::all_of(sets_, [&](const ColumnSet& set) {
                          return cost_of(set, count) <= 1.25 * fair_cost;
                        });
    if (searched_[number]) {
      for (const ColumnSet& set : sets_)
        tasks_.push_back({number, -1, 0, 1, &set, cost_of(set, count)});
      continue;
    }
    for (int32_t side = 0; side < 2; ++side) {
      if (!is_built(number, side)) continue;
      double whole_cost = 0;
      for (const ColumnSet& set : sets_) whole_cost += cost_of(set, counts[number][side]);
      if (may_hand_over && whole_cost <= 1.25 * fair_cost) {
        tasks_.push_back({number, side, 0, 1, nullptr, whole_cost});
        continue;
      }
      double wanted = 1;
      for (const ColumnSet& set : sets_) {
        const double cost = cost_of(set, counts[number][side]) - cost_of(set, 0);
        const double least = kCostOfPartialCell * set.cells * planes;
        wanted = greater(wanted, lesser(std::ceil(cost / fair_cost), cost / least));
      }
      const int32_t parts =
          grant_parts(parts_[2 * number + side],
                      lesser(static_cast<int64_t>(wanted), rows.end_stripe - rows.first_stripe));
      for (const ColumnSet& set : sets_) {
        const double cost = cost_of(set, counts[number][side] / parts);
        for (int32_t part = 0; part < parts; ++part) {
          tasks_.push_back({number, side, part, parts, &set, cost});
        }
      }
    }
  }
  if (threads > 1) std::ranges::stable_sort(tasks_, std::greater(), &Task::cost);
}

GradientSum* HistogramBuilder::histogram(int32_t expansion, int32_t side, int32_t part,
                                         int32_t plane) const {
  if (part == 0) {
    return tree_.histogram(tree_.nodes[wave_.expansions[expansion].left + side].slot, plane);
  }
  return partials_[parts_[2 * expansion + side].partials[part - 1]].data() + plane * tree_.cells;
}

HistogramKernels::Job HistogramBuilder::job_for(const Task& task, int32_t side, int32_t plane,
                                                const PageRows& rows) const {
  const int64_t first = task.side < 0 ? 0 : rows.first_stripe;
  const int64_t stripes = task.side < 0 ? rows.page.stripes() : rows.end_stripe - first;
  return {*task.set,
          rows.page,
          {rows.gradients + plane * rows.plane_stride, tree_.scales[plane], wide_},
          wave_.expansions[task.expansion].left + side,
          first + task.part * stripes / task.parts,
          first + (task.part + 1) * stripes / task.parts,
          task.part >= parts_[2 * task.expansion + side].written[plane],
          histogram(task.expansion, side, task.part, plane) + task.set->first_cell};
}

// A page whose file has failed reads as cell 0, which only a whole histogram has.
bool HistogramBuilder::may_sum_apart(const PageRows& rows) const {
  return !rows.page.is_backed() && tree_.planes() == 1;
}

void HistogramBuilder::build_for_pool(Task task, const PageRows& rows, Worker& worker) {
  if (std::ssize(worker.sums) < tree_.cells) worker.sums.resize(tree_.cells);
  for (const ColumnSet& set : sets_) {
    task.set = &set;
    HistogramKernels::Job job = job_for(task, task.side, 0, rows);
    job.sums = &worker.sums[set.first_cell];
    worker.kernels.add(job);
  }
  sink_->take(histogram(task.expansion, task.side, 0, 0), worker.sums.data());
}

void HistogramBuilder::build_and_search(const Task& task, const PageRows& rows, Worker& worker) {
  const Expansion& expansion = wave_.expansions[task.expansion];
  const ColumnSet& set = *task.set;
  const int32_t span = set.end_cell - set.first_cell;
  const bool sums_apart = may_sum_apart(rows) && expansion.second_slot < 0 && span <= kMostOwnCells;
  if (sums_apart && std::ssize(worker.sums) < span) worker.sums.resize(span);
  for (int32_t side = 0; side < expansion.children(); ++side) {
    if (!tree_.nodes[expansion.left + side].built) continue;
    for (int32_t plane = 0; plane < tree_.planes(); ++plane) {
      HistogramKernels::Job job = job_for(task, side, plane, rows);
      if (sums_apart) job.sums = worker.sums.data();
      worker.kernels.add(job);
    }
  }
  SplitFinder::Search search(finder_, task.expansion);
  const auto search_item = [&](const SearchItem& item) {
    search.search(item, sums_apart ? &worker.sums[item.first_cell - set.first_cell] : nullptr);
  };
  if (set.storage == Storage::kSparse)
    std::ranges::for_each(search_plan_.sparse_items(), search_item);
  for (const int32_t index : set.columns) search_item(search_plan_.item_of(index));
  search.finish();
}

void HistogramBuilder::search_by_rows(const Task& task, const PageRows& rows, Worker& worker) {
  const Expansion& expansion = wave_.expansions[task.expansion];
  SplitFinder::Search search(finder_, task.expansion);
  for (int32_t side = 0; side < expansion.children(); ++side) {
    worker.small_nodes.search(search, side, expansion.left + side, *task.set, rows.page,
                              {rows.gradients, tree_.scales[0], wide_});
  }
  search.finish();
}

void HistogramBuilder::add(const PageRows& rows) {
  const LaneLayout& layout = rows.page.lanes().layout();
  if (std::exchange(layout_, &layout) != &layout) {
    sets_ = column_sets(binning_, layout, tree_columns_);
    if (is_all(rows) && tree_.planes() == 1 && !tree_.rules.symmetric) {
      small_ = {binning_, layout, tree_columns_, node_share(wave_, tree_columns_)};
    }
  }
  tasks_.clear();
  if (is_all(rows)) {
    choose_smaller_children(rows.page);
    plan_small_expansions(rows.page);
  }
  const int64_t stripes = rows.end_stripe - rows.first_stripe;
  const int64_t ranges = greater<int64_t>(stripes / stripes_per_range(rows.page), 1);
  for (int64_t number = 0; number < ranges; ++number) {
    PageRows range = rows;
    range.first_stripe = rows.first_stripe + number * stripes / ranges;
    range.end_stripe = rows.first_stripe + (number + 1) * stripes / ranges;
    range.is_whole = rows.is_whole && ranges == 1;
    add_row_range(range);
  }
}

// Short rows of different nodes share cache lines, which are fetched only once if all nodes finish
// a range of rows that fits the last-level cache before any starts the next. A node's rows in a
// range must still cost more than its histogram cells. A virtual machine reports the cache of the
// whole processor, so a core's usual share stands in.
int64_t HistogramBuilder::stripes_per_range(const RowPartition& page) const {
  constexpr int64_t kRowsPerTurn = 2048;
  constexpr int64_t kCachePerThread = 3 << 19;
  const auto has_short_rows = [&](const ColumnSet& set) {
    return set.storage == Storage::kBytes &&
           page.lanes().block(static_cast<int32_t>(set.place)).step < kColumnBlockBytes;
  };
  if (wave_.size < 4 || sets_.size() != 1 || !has_short_rows(sets_[0])) return page.stripes();
  const auto row_bytes = static_cast<int64_t>(page.lanes().block(0).step + sizeof(GradientPair));
  const int64_t rows =
      greater(kCachePerThread * machine_.threads.count() / row_bytes, kRowsPerTurn * wave_.size);
  return ceil_div(rows, page.stripe_begin(1));
}

void HistogramBuilder::add_row_range(const PageRows& rows) {
  plan(rows);
  machine_.threads.run(std::ssize(tasks_), [&](int64_t index, int number) {
    std::unique_ptr<Worker>& worker = workers_[number];
    if (!worker) worker = std::make_unique<Worker>(machine_.simd);
    const Task& task = tasks_[index];
    if (task.set == nullptr) return build_for_pool(task, rows, *worker);
    if (task.by_rows) return search_by_rows(task, rows, *worker);
    if (task.side < 0) return build_and_search(task, rows, *worker);
    for (int32_t plane = rows.planes.first; plane < rows.planes.end; ++plane) {
      worker->kernels.add(job_for(task, task.side, plane, rows));
    }
  });
  for (const Task& task : tasks_) {
    if (task.side < 0) continue;
    for (int32_t plane = rows.planes.first; plane < rows.planes.end; ++plane) {
      int32_t& written = parts_[2 * task.expansion + task.side].written[plane];
      written = greater(written, task.parts);
    }
  }
  tasks_.clear();
}

void HistogramBuilder::finish_expansions(const SearchPlan& plan, bool search) {
  std::vector<int32_t> waiting;
  for (int32_t number = 0; number < wave_.size; ++number) {
    if (!searched_[number] && tree_.nodes[wave_.expansions[number].left].exists()) {
      waiting.push_back(number);
    }
  }
  if (waiting.empty()) return;
  constexpr int64_t kFewestCells = 256;
  constexpr int64_t kMostCells = 1 << 20;
  const int64_t cells = plan.cells();
  const int64_t for_threads = ceil_div(int64_t{2} * machine_.threads.count(), std::ssize(waiting));
  const int64_t shares =
      std::max({lesser(for_threads, cells / kFewestCells), cells / kMostCells, int64_t{1}});

  const auto add_up = [&](int32_t number, const SearchItem& item) {
    for (int32_t side = 0; side < 2; ++side) {
      for (int32_t plane = 0; plane < tree_.planes(); ++plane) {
        for (int32_t part = 1; part < parts_[2 * number + side].written[plane]; ++part) {
          GradientSum* __restrict sums = histogram(number, side, 0, plane) + item.first_cell;
          const GradientSum* partial = histogram(number, side, part, plane) + item.first_cell;
          for (int32_t cell = 0; cell < item.cells; ++cell) sums[cell] += partial[cell];
        }
      }
    }
  };
  machine_.threads.run(std::ssize(waiting) * shares, [&](int64_t task, int) {
    const int32_t number = waiting[task / shares];
    const auto share = plan.share(task % shares, shares);
    SplitFinder::Search searcher(finder_, number);
    for (const SearchItem& item : share) {
      add_up(number, item);
      if (search) searcher.search(item, nullptr);
    }
    searcher.finish();
  });
  for (const int32_t number : waiting) {
    for (int32_t side = 0; side < 2; ++side)
      std::ranges::fill(parts_[2 * number + side].written, 1);
  }
}

void HistogramBuilder::add_up_parts() {
  if (partials_in_use_ > 0) finish_expansions(whole_plan_ ? *whole_plan_ : search_plan_, false);
}

void HistogramBuilder::find_splits() {
  finish_expansions(search_plan_, true);
  finder_.finish_wave();
}

}  // namespace hornbeam::cpu
