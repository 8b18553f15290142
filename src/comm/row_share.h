#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/portable.h"
#include "comm/communicator.h"

namespace hornbeam {

// Consecutive rows of the whole data that one rank holds.
struct RowRun {
  int64_t first_global_row;
  int64_t rows;

  bool operator==(const RowRun&) const = default;
};

// Where one rank's rows lie among those of all ranks.
class RowShare {
 public:
  // Collective. The rank's rows are its `runs`, one after another and ascending. If no rank gives
  // any, the rows follow in rank order. Throws an InputError unless the runs of all ranks cover the
  // whole data once.
  RowShare(Communicator& group, int64_t rows, std::span<const RowRun> runs);

  int64_t rows() const { return rows_; }
  int64_t global_rows() const { return global_rows_; }

  // None is empty, and none continues the one before it.
  std::span<const RowRun> runs() const { return runs_; }

  int64_t global_row(int64_t row) const;

  // Calls use(first row, its run's part) for the rank's rows from `begin` up to `end`.
  template <class Use>
  void for_each_run(int64_t begin, int64_t end, const Use& use) const {
    int64_t start = 0;
    for (const RowRun& run : runs_) {
      const int64_t first = greater(begin, start);
      const int64_t last = lesser(end, start + run.rows);
      if (first < last) use(first, RowRun{run.first_global_row + first - start, last - first});
      start += run.rows;
    }
  }

  // Collective. Every rank's values, one for each of its rows, in the order of the whole data.
  template <class T>
  std::vector<T> gather_in_order(Communicator& group, std::span<const T> mine) const {
    const std::vector<T> by_rank = group.gather<T>(mine);
    std::vector<T> ordered(by_rank.size());
    auto next = by_rank.begin();
    for (const RowRun& run : runs_of_all_) {
      std::copy_n(next, run.rows, ordered.begin() + run.first_global_row);
      next += run.rows;
    }
    return ordered;
  }

 private:
  int64_t rows_;
  int64_t global_rows_ = 0;
  std::vector<RowRun> runs_;
  std::vector<RowRun> runs_of_all_;  // by rank
};

}  // namespace hornbeam
