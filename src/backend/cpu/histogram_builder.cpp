#include "backend/cpu/histogram_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hornbeam::cpu {
namespace {

// Costs are in updates of a byte column. Interrupts are noticed between tasks.
constexpr double kLongestTask = 2e8;

double cost_per_row(const ColumnSet& set, const Page& page) {
  constexpr double kFetch = 4;
  if (set.storage == Storage::kSparse) {
    return kFetch + 3.0 * static_cast<double>(page.cells.size()) / static_cast<double>(page.rows);
  }
  return kFetch +
         static_cast<double>(set.columns.size()) * (set.storage == Storage::kBytes ? 1 : 3);
}

GradientSum* cells_of(const TreeView& tree, int32_t node, int32_t plane, const ColumnSet& set) {
  return tree.histogram(tree.nodes[node].slot, plane) + set.first_cell;
}

}  // namespace

void HistogramBuilder::plan(const TreeView& tree, const WaveView& wave, const PageRows& rows) {
  const int64_t stripes = rows.partition.stripes();
  const int32_t planes = rows.planes.end - rows.planes.first;
  std::vector<std::pair<int32_t, double>> built;  // node, rows
  double total_rows = 0;
  for (const Expansion& expansion : std::span(wave.expansions, wave.size)) {
    for (int32_t node = expansion.left; node < expansion.left + expansion.children(); ++node) {
      if (!tree.nodes[node].built) continue;
      size_t count = 0;
      for (int64_t stripe = 0; stripe < stripes; ++stripe) {
        count += rows.partition.rows(stripe, node).size();
      }
      total_rows += built.emplace_back(node, count).second;
    }
  }
  double row_cost = 0;
  for (const ColumnSet& set : sets_) row_cost += cost_per_row(set, rows.page) * planes;
  const int threads = machine_.threads.count();
  const double fair_cost =
      lesser(total_rows * row_cost / (threads == 1 ? 1 : 2 * threads), kLongestTask);

  tasks_.clear();
  int64_t partial_cells = 0;
  const Budget* budget = Budget::current();
  const int64_t most_partial_cells =
      budget != nullptr ? budget->share() / 4 / int64_t{sizeof(GradientSum)} : INT32_MAX;
  for (const auto& [node, count] : built) {
    for (const ColumnSet& set : sets_) {
      // A partial histogram costs several passes over its cells.
      const double cost = count * cost_per_row(set, rows.page);
      const double task_cost = greater(fair_cost, 8.0 * set.cells);
      const int64_t affordable =
          1 + (most_partial_cells - partial_cells) / (int64_t{set.cells} * planes);
      const int64_t parts =
          clamped<int64_t>(std::llround(cost / task_cost), 1, lesser(stripes, affordable));
      for (int32_t plane = rows.planes.first; plane < rows.planes.end; ++plane) {
        for (int64_t part = 0; part < parts; ++part) {
          tasks_.push_back({node, plane, &set, part * stripes / parts, (part + 1) * stripes / parts,
                            part == 0 ? -1 : partial_cells, cost / static_cast<double>(parts)});
          if (part > 0) partial_cells += set.cells;
        }
      }
    }
  }
  partials_.ensure(host_memory(), partial_cells, Residence::kResident);
}

void HistogramBuilder::add(const TreeView& tree, const WaveView& wave, const PageRows& rows,
                           bool replace) {
  plan(tree, wave, rows);
  std::vector<const Task*> longest_first(tasks_.size());
  std::iota(longest_first.begin(), longest_first.end(), tasks_.data());
  std::ranges::stable_sort(longest_first, std::greater(), &Task::cost);
  machine_.threads.run(std::ssize(tasks_), [&](int64_t index, int worker) {
    const Task& task = *longest_first[index];
    if (!kernels_[worker]) kernels_[worker] = std::make_unique<HistogramKernels>();
    std::vector<std::span<const uint32_t>> runs;
    runs.reserve(task.end_stripe - task.first_stripe);
    for (int64_t stripe = task.first_stripe; stripe < task.end_stripe; ++stripe) {
      runs.push_back(rows.partition.rows(stripe, task.node));
    }
    const bool is_partial = task.partial >= 0;
    kernels_[worker]->add(machine_.simd, *task.set, rows.page.view(), rows.gradients(task.plane),
                          runs, replace || is_partial,
                          is_partial ? partials_.data() + task.partial
                                     : cells_of(tree, task.node, task.plane, *task.set));
  });
  add_partials(tree);
}

void HistogramBuilder::add_partials(const TreeView& tree) {
  struct Span {
    size_t task;  // the one that wrote the node's own histogram
    int32_t first_cell;
    int32_t cells;
  };
  constexpr int32_t kSpanCells = 512;
  const auto is_partial = [&](size_t task) {
    return task < tasks_.size() && tasks_[task].partial >= 0;
  };
  std::vector<Span> spans;
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if (is_partial(task) || !is_partial(task + 1)) continue;
    const ColumnSet& set = *tasks_[task].set;
    const auto cover = [&](int32_t first, int32_t end) {
      for (; first < end; first += kSpanCells) {
        spans.push_back({task, first, lesser(kSpanCells, end - first)});
      }
    };
    if (set.storage == Storage::kSparse) cover(0, set.cells);
    for (const BinnedColumn& column : set.columns) {
      cover(column.first_cell - set.first_cell,
            column.first_cell - set.first_cell + column.bins + 1);
    }
  }
  machine_.run(std::ssize(spans), [&](int64_t index) {
    const Span span = spans[index];
    const Task& owner = tasks_[span.task];
    GradientSum* cells = cells_of(tree, owner.node, owner.plane, *owner.set) + span.first_cell;
    for (size_t task = span.task + 1; is_partial(task); ++task) {
      const GradientSum* partial = partials_.data() + tasks_[task].partial + span.first_cell;
      for (int32_t cell = 0; cell < span.cells; ++cell) cells[cell] += partial[cell];
    }
  });
}

}  // namespace hornbeam::cpu
