#include "predict/predictor.h"

#include "compute/staging.h"

namespace hornbeam {

void run_pass(Backend& backend, ForestPass pass, Rows rows) {
  if (pass.first_tree >= pass.end_tree) return;
  float* const out = pass.out;
  if (const auto* matrix = std::get_if<const BinnedMatrix*>(&rows)) {
    pass.plane_stride = (*matrix)->rows;
    const Binning& binning = *(*matrix)->binning;
    std::optional<PackedForest> narrowed;
    if (binning.is_narrowed()) {
      std::vector<int32_t> places = pass.forest->used_columns();
      for (int32_t& column : places) column = binning.place_of(column);
      pass.forest = &narrowed.emplace(pass.forest->reading(std::move(places)));
    }
    const PageParts parts = binning.parts_holding(pass.forest->used_columns());
    (*matrix)->for_each_page(parts, [&](size_t number) {
      const Page& page = (*matrix)->pages[number];
      pass.out = out + page.first_row;
      backend.predict(pass, **matrix, page);
    });
    return;
  }
  const Table& table = *std::get<const Table*>(rows);
  pass.plane_stride = table.rows();
  int64_t first_row = 0;
  table.for_each_batch([&](const Batch& batch) {
    for_each_part_on(backend.memory(), batch, [&](const Batch& part, int64_t first_in_batch) {
      pass.out = out + first_row + first_in_batch;
      backend.predict(pass, part);
    });
    first_row += batch.rows;
  });
}

std::pair<int32_t, int32_t> checked_rounds(std::span<const int32_t> round_starts, int32_t first,
                                           int32_t end) {
  const auto rounds = static_cast<int32_t>(round_starts.size()) - 1;
  const int32_t meant_end = end == 0 ? rounds : end;
  if (first < 0 || first > meant_end || meant_end > rounds) {
    throw InputError("iteration_range (", first, ", ", end, ") is not within the model's ", rounds,
                     " rounds");
  }
  return {first, meant_end};
}

void add_trees(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
               float* margins) {
  run_pass(backend, {&forest, trees.first, trees.end, ForestPass::Result::kAddValues, margins},
           rows);
}

void find_leaves(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
                 float* leaves) {
  run_pass(backend, {&forest, trees.first, trees.end, ForestPass::Result::kLeafNumbers, leaves},
           rows);
}

}  // namespace hornbeam
