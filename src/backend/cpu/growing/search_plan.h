#pragma once

#include <span>
#include <vector>

#include "data/binning.h"

namespace hornbeam::cpu {

// Neighbouring sparse columns with few bins, which are searched as one array of cells. Every split
// of a column has a side without missing values: a first or last run of its bins.
struct ColumnRun {
  struct Side {
    uint16_t from;  // its sum is the running sum at `to` less that at `from`, within the run
    uint16_t to;
  };

  static constexpr int32_t kMostCells = 512;

  std::vector<int8_t> continues;  // by cell: 0 at code 0, otherwise all bits set
  std::vector<Side> sides;
  std::vector<int32_t> columns;  // by side
};

// The cells that are completed and searched in one go: those of a column, or of a run.
struct SearchItem {
  int32_t first_cell;
  int32_t cells;
  int32_t column;        // the first, in a run
  const ColumnRun* run;  // may be null
};

// Cuts the columns of a tree into items.
class SearchPlan {
 public:
  explicit SearchPlan(const Binning& binning);

  // Runs need trees with a single plane.
  void use_columns(std::span<const int32_t> tree_columns, bool with_runs);

  bool uses(int32_t column) const { return used_[column]; }
  SearchItem item_of(int32_t column) const;
  std::span<const SearchItem> sparse_items() const {
    return std::span(items_).subspan(first_sparse_);
  }

  int64_t cells() const { return cells_before_.back(); }

  // One of `shares` runs of the items, with about equal cells.
  std::span<const SearchItem> share(int64_t number, int64_t shares) const;

 private:
  const Binning& binning_;
  std::vector<ColumnRun> runs_;
  std::vector<SearchItem> all_sparse_;
  std::vector<bool> used_;
  std::vector<SearchItem> items_;
  size_t first_sparse_ = 0;
  std::vector<int64_t> cells_before_;  // each item, and the end
};

}  // namespace hornbeam::cpu
