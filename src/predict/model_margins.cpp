#include "predict/model_margins.h"

#include <deque>
#include <numeric>

#include "compute/array_kernel.h"

namespace hornbeam {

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
