#include "model/columns_in_use.h"

#include "model/statistic_columns.h"

namespace hornbeam {
namespace {

std::vector<bool> unread_columns(const Model& model) {
  std::vector<bool> unread(model.tree_columns(), true);
  for (const Tree& tree : model.trees) {
    for (const TreeNode& node : tree.nodes) {
      if (!node.is_leaf()) unread[node.column] = false;
    }
  }
  const StatisticColumns statistics(model);
  for (int32_t column = model.schema.columns; column < std::ssize(unread); ++column) {
    if (unread[column]) continue;
    for (const int32_t source : statistics.sources_of(column)) unread[source] = false;
  }
  return unread;
}

}  // namespace

ColumnsInUse::ColumnsInUse(const Model& model) : slot_of(model.tree_columns(), -1) {
  const std::vector<bool> unread = unread_columns(model);
  for (int32_t column = 0; column < std::ssize(unread); ++column) {
    if (unread[column]) continue;
    slot_of[column] = slots();
    (column < model.schema.columns ? columns : statistics).push_back(column);
  }
}

Schema schema_in_use(const Model& model) {
  Schema schema = model.schema;
  schema.blank = unread_columns(model);
  schema.blank.resize(schema.columns);
  return schema;
}

}  // namespace hornbeam
