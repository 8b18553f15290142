#include "backend/cpu/growing/search_plan.h"

#include <algorithm>

namespace hornbeam::cpu {
namespace {

constexpr int32_t kMostBinsInRun = 24;

void append(ColumnRun& run, int32_t index, int32_t bins) {
  const auto first = static_cast<uint16_t>(run.continues.size());
  const auto last = static_cast<uint16_t>(first + bins);
  run.continues.push_back(0);
  run.continues.resize(last + 1, -1);
  for (uint16_t cell = first + 1; cell <= last; ++cell) {
    run.sides.push_back({first, cell});
    if (cell < last) run.sides.push_back({cell, last});
  }
  run.columns.resize(run.sides.size(), index);
}

}  // namespace

SearchPlan::SearchPlan(const Binning& binning) : binning_(binning) {
  std::vector<size_t> run_items;
  for (const int32_t index : binning.sparse_columns) {
    const BinnedColumn& column = binning.columns[index];
    if (column.categorical || column.bins > kMostBinsInRun) {
      all_sparse_.push_back(item_of(index));
      continue;
    }
    if (runs_.empty() || run_items.back() + 1 != all_sparse_.size() ||
        all_sparse_.back().cells + column.bins >= ColumnRun::kMostCells) {
      runs_.emplace_back();
      run_items.push_back(all_sparse_.size());
      all_sparse_.push_back({column.first_cell, 0, index, nullptr});
    }
    append(runs_.back(), index, column.bins);
    all_sparse_.back().cells += column.bins + 1;
  }
  for (size_t run = 0; run < runs_.size(); ++run) all_sparse_[run_items[run]].run = &runs_[run];
}

SearchItem SearchPlan::item_of(int32_t column) const {
  return {binning_.columns[column].first_cell, binning_.columns[column].bins + 1, column, nullptr};
}

void SearchPlan::use_columns(std::span<const int32_t> tree_columns, bool with_runs) {
  used_.assign(binning_.columns.size(), false);
  items_.clear();
  for (const int32_t index : tree_columns) {
    used_[index] = true;
    if (binning_.columns[index].storage != Storage::kSparse) items_.push_back(item_of(index));
  }
  first_sparse_ = items_.size();
  const auto is_used = [&](int32_t index) { return uses(index); };
  if (with_runs) {
    std::ranges::copy_if(all_sparse_, std::back_inserter(items_), [&](const SearchItem& item) {
      return item.run != nullptr ? std::ranges::any_of(item.run->columns, is_used)
                                 : is_used(item.column);
    });
  } else {
    for (const int32_t index : binning_.sparse_columns) {
      if (is_used(index)) items_.push_back(item_of(index));
    }
  }
  cells_before_.assign(items_.size() + 1, 0);
  for (size_t item = 0; item < items_.size(); ++item) {
    cells_before_[item + 1] = cells_before_[item] + items_[item].cells;
  }
}

std::span<const SearchItem> SearchPlan::share(int64_t number, int64_t shares) const {
  const auto start = [&](int64_t share) {
    return items_.begin() + (std::ranges::lower_bound(cells_before_, share * cells() / shares) -
                             cells_before_.begin());
  };
  return {start(number), start(number + 1)};
}

}  // namespace hornbeam::cpu
