#include "model/importance.h"

#include <map>

#include "base/error.h"
#include "model/tree_columns.h"
#include "model/tree_walk.h"

namespace hornbeam {

std::vector<Importance> column_importances(const Model& model, std::string_view type) {
  const bool is_mean = type == "gain" || type == "cover";
  if (!is_mean && type != "weight" && type != "total_gain" && type != "total_cover") {
    throw InputError(
        "importance_type must be weight, gain, cover, total_gain or total_cover, not '", type, "'");
  }
  struct Totals {
    double splits = 0;
    double sum = 0;
  };
  const auto measure = type.ends_with("gain") ? &TreeNode::gain : &TreeNode::cover;
  std::map<int32_t, Totals> by_tree_column;
  for (const Tree& tree : model.trees) {
    for (const Visit& visit : walk_tree(tree)) {
      const TreeNode& node = tree.nodes[visit.node];
      if (node.is_leaf()) continue;
      Totals& totals = by_tree_column[node.column];
      totals.splits += 1;
      totals.sum += node.*measure;
    }
  }
  const TreeColumns tree_columns(model);
  std::map<int32_t, Totals> by_column;
  for (const auto& [column, totals] : by_tree_column) {
    const std::vector<int32_t> sources = tree_columns.sources_of(column);
    for (const int32_t source : sources) {
      by_column[source].splits += totals.splits / static_cast<double>(sources.size());
      by_column[source].sum += totals.sum / static_cast<double>(sources.size());
    }
  }
  std::vector<Importance> importances;
  for (const auto& [column, totals] : by_column) {
    const double total = type == "weight" ? totals.splits : totals.sum;
    importances.push_back({column, static_cast<float>(is_mean ? total / totals.splits : total)});
  }
  return importances;
}

}  // namespace hornbeam
