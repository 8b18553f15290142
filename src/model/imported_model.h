#pragma once

#include <string_view>
#include <vector>

#include "model/model.h"
#include "params/settings.h"

// What the readers of LightGBM's and CatBoost's models share.
namespace hornbeam {

// A tree whose leaves are still in float64. Each node comes before its children.
struct ImportedTree {
  Tree shape;                  // the splits, and the leaves' covers
  std::vector<double> values;  // nodes x leaf_width
  int32_t output = 0;

  // Gives the node two new leaves as children, left and then right.
  void branch(int32_t node);

  // Gives each split the sum of its leaves' covers, and the mean of their values.
  void sum_up();
};

inline ImportedTree imported_leaf(int32_t width) {
  return {{.leaf_width = width, .nodes = {{}}}, std::vector<double>(width)};
}

// Another library's objectives, with spaces between, and one of ours that has the same link.
struct ObjectiveMatch {
  std::string_view theirs;
  std::string_view ours;
};

// Empty if no entry has the name.
std::string_view matching_objective(std::span<const ObjectiveMatch> matches, std::string_view name);

// Sets the objective, the outputs, and a base score whose margin is zero.
void set_imported_objective(Model& model, std::string_view objective, int32_t outputs,
                            std::vector<Setting> parameters = {});

// Takes trees that have been summed up, in whole rounds of `per_round` trees. The first round holds
// the intercept. The model must have its objective.
void add_imported_trees(Model& model, std::vector<ImportedTree> trees, int32_t per_round);

// Throws an InputError unless the names differ and are UTF-8.
void check_column_names(const std::vector<std::string>& names);

}  // namespace hornbeam
