#include "comm/row_share.h"

#include "base/error.h"

namespace hornbeam {
namespace {

void check_covers_once(std::vector<RowRun> runs) {
  std::ranges::sort(runs, {}, &RowRun::first_global_row);
  int64_t next = 0;
  for (const RowRun& run : runs) {
    if (run.first_global_row != next) {
      throw InputError("row ", lesser(next, run.first_global_row), " of the whole data is held by ",
                       run.first_global_row > next ? "no worker" : "two workers");
    }
    next += run.rows;
  }
}

}  // namespace

RowShare::RowShare(Communicator& group, int64_t rows, std::span<const RowRun> runs) : rows_(rows) {
  int64_t listed = 0;
  bool ascending = true;
  for (const RowRun& run : runs) {
    if (run.rows == 0) continue;
    const int64_t end = runs_.empty() ? 0 : runs_.back().first_global_row + runs_.back().rows;
    ascending = ascending && run.rows > 0 && run.first_global_row >= end;
    if (!ascending) break;
    if (runs_.empty() || run.first_global_row > end) runs_.push_back({run.first_global_row, 0});
    runs_.back().rows += run.rows;
    listed += run.rows;
  }
  struct Claim {
    int64_t rows;
    int64_t listed;
  };
  const Claim mine{rows, ascending ? listed : -1};
  const std::vector<Claim> claims = group.gather<Claim>({&mine, 1});
  const bool by_rank = std::ranges::all_of(claims, [](Claim claim) { return claim.listed == 0; });
  for (int rank = 0; rank < group.size(); ++rank) {
    const Claim claim = claims[rank];
    if (claim.listed < 0) throw InputError("the row ranges of worker ", rank, " do not ascend");
    if (!by_rank && claim.listed != claim.rows) {
      throw InputError("worker ", rank, " has ", claim.rows, " rows, but row ranges for ",
                       claim.listed);
    }
    if (by_rank && claim.rows > 0) {
      runs_of_all_.push_back({global_rows_, claim.rows});
      if (rank == group.rank()) runs_ = {runs_of_all_.back()};
    }
    global_rows_ += claim.rows;
  }
  if (by_rank) return;
  runs_of_all_ = group.gather<RowRun>(runs_);
  check_covers_once(runs_of_all_);
}

int64_t RowShare::global_row(int64_t row) const {
  int64_t found = -1;
  for_each_run(row, row + 1, [&](int64_t, RowRun part) { found = part.first_global_row; });
  return found;
}

}  // namespace hornbeam
