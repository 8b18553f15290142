#include "model/columns_in_use.h"

namespace hornbeam {
namespace {

std::vector<bool> unread_columns(const Model& model) {
  std::vector<bool> unread(model.schema.columns, true);
  for (const Tree& tree : model.trees) {
    for (const TreeNode& node : tree.nodes) {
      if (!node.is_leaf()) unread[node.column] = false;
    }
  }
  return unread;
}

}  // namespace

std::vector<int32_t> columns_in_use(const Model& model) {
  const std::vector<bool> unread = unread_columns(model);
  std::vector<int32_t> columns;
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    if (!unread[column]) columns.push_back(column);
  }
  return columns;
}

Schema schema_in_use(const Model& model) {
  Schema schema = model.schema;
  schema.blank = unread_columns(model);
  return schema;
}

}  // namespace hornbeam
