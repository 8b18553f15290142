#include "model/tree_columns.h"

#include <algorithm>

namespace hornbeam {
namespace {

// Word features read the data's own texts, and so need none of the model's categories.
std::vector<bool> unread_columns(const Model& model, bool counts_words) {
  std::vector<bool> unread(model.tree_columns(), true);
  for_each_split(model, [&](const TreeNode& node) { unread[node.column] = false; });
  for (int64_t at = 0; at < std::ssize(model.linear_weights) - model.outputs(); ++at) {
    if (model.linear_weights[at] != 0) unread[at / model.outputs()] = false;
  }
  const TreeColumns columns(model);
  for (int32_t column = model.schema.columns; column < std::ssize(unread); ++column) {
    if (unread[column]) continue;
    if (!counts_words &&
        std::holds_alternative<WordTable>(columns.origin_of(column).derivation->rule))
      continue;
    for (const int32_t source : columns.sources_of(column)) unread[source] = false;
  }
  return unread;
}

}  // namespace

TreeColumns::TreeColumns(const Model& model) : model_(model), starts_{model.schema.columns} {
  for (const Derivation& each : model.derivations) starts_.push_back(starts_.back() + each.width());
}

TreeColumns::Origin TreeColumns::origin_of(int32_t column) const {
  if (column < starts_.front()) return {nullptr, 0};
  const auto start = std::ranges::upper_bound(starts_, column) - 1;
  return {&model_.derivations[start - starts_.begin()], column - *start};
}

std::vector<int32_t> TreeColumns::sources_of(int32_t column) const {
  const Derivation* derivation = origin_of(column).derivation;
  std::vector<int32_t> sources = derivation == nullptr ? std::vector{column} : derivation->sources;
  std::ranges::sort(sources);
  return sources;
}

ColumnsInUse::ColumnsInUse(const Model& model) : index_of(model.tree_columns(), -1) {
  const std::vector<bool> unread = unread_columns(model, true);
  for (int32_t column = 0; column < std::ssize(unread); ++column) {
    if (unread[column]) continue;
    index_of[column] = width();
    (column < model.schema.columns ? columns : derived).push_back(column);
  }
  if (derived.empty()) return;
  derived_kind = TreeColumns(model).origin_of(derived.front()).derivation->wording().name;
}

Schema schema_in_use(const Model& model) {
  Schema schema = model.schema;
  schema.blank = unread_columns(model, false);
  schema.blank.resize(schema.columns);
  return schema;
}

}  // namespace hornbeam
