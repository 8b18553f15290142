#include "backend/cpu/growing/column_sets.h"

#include <algorithm>
#include <utility>

namespace hornbeam::cpu {

std::vector<ColumnSet> column_sets(const Binning& binning, const LaneLayout& layout,
                                   std::span<const int32_t> tree_columns) {
  std::vector<ColumnSet> sets;
  ColumnSet set{};
  const auto open = [&](Storage storage, int64_t place, int32_t stride) {
    if (!set.parts.empty()) sets.push_back(std::move(set));
    set = {storage, place, stride, INT32_MAX};
  };
  const auto add = [&](size_t byte, const Lane& lane) {
    const std::vector<int32_t> members = lane.columns();
    const size_t before = set.columns.size();
    std::ranges::copy_if(members, std::back_inserter(set.columns), [&](int32_t index) {
      return std::ranges::binary_search(tree_columns, index);
    });
    if (set.columns.size() == before) return;
    for (const int32_t index : members) {
      const BinnedColumn& column = binning.columns[index];
      set.first_cell = lesser(set.first_cell, column.first_cell);
      set.end_cell = greater(set.end_cell, column.first_cell + column.bins + 1);
      set.cells += column.bins + 1;
    }
    const BinnedColumn& first = binning.columns[lane.column];
    set.parts.push_back({byte, first.first_cell,
                         lane.bundle ? lane.bundle->tuples() : first.bins + 1, lane.bundle.get()});
  };

  for (int32_t lane = 0; lane < std::ssize(layout.lanes); ++lane) {
    if (lane % kColumnBlockBytes == 0) open(Storage::kBytes, lane, 0);
    add(lane % kColumnBlockBytes, layout.lanes[lane]);
  }
  for (const ColumnBlock& block : binning.blocks) {
    if (block.storage != Storage::kShorts) continue;
    open(Storage::kShorts, block.offset, block.stride);
    for (const int32_t index : binning.columns_of(block)) add(binning.columns[index].byte, {index});
  }
  open(Storage::kNone, 0, 0);
  if (binning.parts_holding(tree_columns).sparse) {
    const int32_t first = binning.first_sparse_cell;
    sets.push_back({Storage::kSparse, 0, 0, first, binning.cells(), binning.cells() - first});
  }
  return sets;
}

}  // namespace hornbeam::cpu
