#include "predict/predictor.h"

#include <deque>
#include <numeric>

#include "compute/array_kernel.h"
#include "compute/staging.h"
#include "predict/column_walker.h"

namespace hornbeam {

void run_pass(Backend& backend, ForestPass pass, Rows rows, const ColumnWalker* walker) {
  if (pass.first_tree >= pass.end_tree) return;
  if (walker != nullptr) return walker->run(pass, rows);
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
               float* margins, const ColumnWalker* walker) {
  run_pass(backend, {&forest, trees.first, trees.end, ForestPass::Result::kAddValues, margins},
           rows, walker);
}

void find_leaves(Backend& backend, const PackedForest& forest, TreeRange trees, Rows rows,
                 float* leaves, const ColumnWalker* walker) {
  run_pass(backend, {&forest, trees.first, trees.end, ForestPass::Result::kLeafNumbers, leaves},
           rows, walker);
}

Translation translation_of(SchemaMatch match) {
  return match.is_identity() ? Translation() : std::move(match);
}

PackedForest pack_trees(Memory& memory, const Model& model, const Translation& to_data,
                        std::span<const int32_t> numbers) {
  std::deque<Tree> translated;
  std::vector<WeightedTree> trees;
  for (const int32_t number : numbers) {
    const Tree* tree = &model.trees[number];
    if (to_data) tree = &translated.emplace_back(tree_for_data(*tree, *to_data));
    trees.push_back({tree, model.tree_outputs[number], model.tree_weight(number)});
  }
  return {memory, trees};
}

PackedForest pack_trees(Memory& memory, const Model& model, const Translation& to_data,
                        int32_t first) {
  std::vector<int32_t> numbers(model.trees.size() - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return pack_trees(memory, model, to_data, numbers);
}

void check_base_margin_columns(int32_t columns, int64_t outputs) {
  if (columns == outputs) return;
  throw InputError("base_margin must have one column for each of the model's ", outputs,
                   " outputs, but has ", columns);
}

void start_margins(Arrays& arrays, std::span<const float> intercept, const RowFields& fields,
                   float* margins) {
  if (fields.base_margins.empty()) {
    for (const float value : intercept) {
      arrays.run(FillFloats{margins, value}, fields.rows);
      margins += fields.rows;
    }
    return;
  }
  check_base_margin_columns(fields.base_margin_columns, std::ssize(intercept));
  arrays.memory().copy(margins, fields.base_margins.data(), fields.base_margins.bytes());
}

}  // namespace hornbeam
