#include <algorithm>
#include <optional>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/predict/sliced_pass.h"
#include "backend/cpu/predict/slices.h"
#include "backend/cpu/predict/walk.h"
#include "backend/cpu/row_scratch.h"

namespace hornbeam::cpu {
namespace scoring {
namespace {

// Walking fewer rows than these is quicker than one tile of slices, and than laying the trees out.
constexpr int64_t kRowsToSlice = 16;
constexpr int64_t kRowsToLayOut = 512;

// Waking another thread is worth it for about this many rows times trees.
constexpr int64_t kWalksPerTask = 1 << 13;
constexpr int64_t kSlicedPerTask = 1 << 14;

void walk_rows(const Machine& machine, const ForestPass& pass, const TileSource& source) {
  const int64_t trees = pass.end_tree - pass.first_tree;
  const int64_t grain = clamped<int64_t>(kWalksPerTask / trees, kRowsToSlice, kRowsToLayOut);
  machine.threads.run_ranges(source.rows(), grain, [&](int64_t begin, int64_t end, int) {
    Tile tile(source, static_cast<int32_t>(end - begin), true);
    tile.load(begin, static_cast<int32_t>(end - begin));
    // A leaf reads the first column even if no split does.
    std::vector<float> values(source.positions() + 1);
    for (int32_t row = 0; row < tile.rows(); ++row) {
      for (int32_t at = 0; at < source.positions(); ++at) values[at] = tile.column(at)[row];
      walk_row(pass, values.data(), begin + row);
    }
  });
}

void pass_rows(const Machine& machine, const ForestPass& pass, const TileSource& source) {
  std::shared_ptr<const void> layout;
  if (source.rows() >= kRowsToSlice) {
    layout = pass.forest->layout_of(pass.first_tree, pass.end_tree, source.rows() >= kRowsToLayOut,
                                    [&] { return std::make_shared<const SlicedForest>(pass); });
  }
  if (!layout) return walk_rows(machine, pass, source);

  const auto& sliced = *static_cast<const SlicedForest*>(layout.get());
  const int64_t rows = tile_rows(machine.simd);
  const int64_t work = rows * (pass.end_tree - pass.first_tree + 4);
  std::vector<std::optional<SlicedPass>> workers(machine.threads.count());
  machine.threads.run_ranges(source.rows(), rows * ceil_div(kSlicedPerTask, work),
                             [&](int64_t begin, int64_t end, int worker) {
                               std::optional<SlicedPass>& mine = workers[worker];
                               if (!mine) mine.emplace(machine.simd, pass, sliced, source);
                               for (int64_t first = begin; first < end; first += rows) {
                                 mine->run(first, static_cast<int32_t>(lesser(rows, end - first)));
                               }
                             });
}

}  // namespace
}  // namespace scoring

void CpuBackend::predict(const ForestPass& pass, const Batch& batch) {
  scoring::pass_rows(machine_, pass, {machine_.simd, pass.forest->used_columns(), batch});
}

void CpuBackend::predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) {
  const Binning& binning = *matrix.binning;
  if (scoring::walk_page(machine_, pass, binning, page)) return;
  scoring::pass_rows(machine_, pass, {machine_.simd, pass.forest->used_columns(), binning, page});
}

void predict_row(const ForestPass& pass, const float* row) {
  const std::vector<int32_t>& used = pass.forest->used_columns();
  RowScratch<ForestPass> scratch(used.size());
  float* values = scratch.data();
  values[0] = 0;
  for (size_t at = 0; at < used.size(); ++at) values[at] = as_feature(row[used[at]]);
  scoring::walk_row(pass, values, 0);
}

}  // namespace hornbeam::cpu
