#include "model/schema_match.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "base/error.h"

namespace hornbeam {
namespace {

using Indices = std::vector<int32_t>;

bool is_counting(const Indices& indices) {
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != static_cast<int32_t>(i)) return false;
  }
  return true;
}

// The position in `list` of each of the `wanted` values, or -1.
template <class Value>
Indices positions_in(const std::vector<Value>& list, const std::vector<Value>& wanted) {
  Indices positions(wanted.size());
  if (list == wanted) {
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  using Key = std::conditional_t<std::is_integral_v<Value>, Value, std::string_view>;
  std::unordered_map<Key, int32_t> index(list.size());
  for (size_t i = 0; i < list.size(); ++i) index.emplace(list[i], static_cast<int32_t>(i));
  std::ranges::transform(wanted, positions.begin(), [&](const Value& value) {
    const auto found = index.find(value);
    return found == index.end() ? -1 : found->second;
  });
  return positions;
}

Indices match_names(const Schema& known, const Schema& given) {
  Indices columns = positions_in(given.names, known.names);
  if (const auto absent = std::ranges::count(columns, -1); absent > 0) {
    const auto first = static_cast<int32_t>(std::ranges::find(columns, -1) - columns.begin());
    throw InputError("feature_names mismatch: the data has no ", known.describe(first),
                     absent > 1 ? join_text(", and lacks ", absent - 1, " more") : "");
  }
  return columns;
}

Indices match_columns(const Schema& known, const Schema& given, MatchRules rules) {
  if (rules.by_name && !known.names.empty() && !given.names.empty()) {
    return match_names(known, given);
  }
  if (given.columns > known.columns || (given.columns < known.columns && !rules.allow_narrower)) {
    throw InputError("Feature shape mismatch: expected ", known.columns,
                     " columns, but the data has ", given.columns);
  }
  Indices columns(known.columns, -1);
  std::iota(columns.begin(), columns.begin() + given.columns, 0);
  return columns;
}

// Null for a column with no dictionary, or none at all.
const Categories* dictionary(const Schema& schema, int32_t column) {
  const bool has_one =
      column >= 0 && !schema.categories.empty() && schema.categories[column].size() > 0;
  return has_one ? &schema.categories[column] : nullptr;
}

// Empty where the codes agree.
Indices match_codes(const Schema& known, int32_t column, const Schema& given, int32_t position) {
  const Categories* ours = dictionary(known, column);
  const Categories* theirs = dictionary(given, position);
  if (ours == nullptr || theirs == nullptr) return {};
  if (ours->values.index() != theirs->values.index()) {
    const bool expects_text = std::holds_alternative<std::vector<std::string>>(ours->values);
    throw InputError(known.describe(column), " must have ", expects_text ? "text" : "integer",
                     " categories, as in training, but has ", expects_text ? "integers" : "text");
  }
  Indices codes = std::visit(
      [&]<class List>(const List& list) {
        return positions_in(list, std::get<List>(theirs->values));
      },
      ours->values);
  return is_counting(codes) ? Indices() : codes;
}

void check_kinds_agree(const Schema& known, int32_t column, const Schema& given, int32_t position) {
  if (known.types.empty() || given.types.empty() || position < 0) return;
  const bool categorical = known.is_categorical(column);
  if (categorical == given.is_categorical(position) || given.is_blank(position)) return;
  if (known.is_blank(column)) return;
  throw InputError(known.describe(column), " must be ", categorical ? "categorical" : "numeric",
                   ", as in training, but is ", categorical ? "numeric" : "categorical");
}

// Replaces the set of each categorical split by what new_set(node, old set, sets) appends.
template <class NewSet>
void rewrite_sets(Tree& tree, const NewSet& new_set) {
  Indices sets;
  for (TreeNode& node : tree.nodes) {
    if (node.is_leaf() || !node.categorical) continue;
    const size_t first = sets.size();
    new_set(node, tree.categories_of(node), sets);
    node.first_category = static_cast<uint32_t>(first);
    node.category_count = static_cast<uint32_t>(sets.size() - first);
  }
  tree.categories = std::move(sets);
}

void append_unknown(Categories& ours, const Categories& theirs, const Indices& known_codes) {
  std::visit(
      [&]<class List>(List& list) {
        for (size_t code = 0; code < known_codes.size(); ++code) {
          if (known_codes[code] < 0) list.push_back(std::get<List>(theirs.values)[code]);
        }
      },
      ours.values);
}

}  // namespace

bool SchemaMatch::is_identity() const {
  return is_counting(columns) && std::ranges::all_of(known_codes, &Indices::empty);
}

SchemaMatch match_schema(const Schema& known, const Schema& given, MatchRules rules) {
  SchemaMatch match{match_columns(known, given, rules)};
  match.known_codes.resize(known.columns);
  for (int32_t column = 0; column < known.columns; ++column) {
    check_kinds_agree(known, column, given, match.columns[column]);
    match.known_codes[column] = match_codes(known, column, given, match.columns[column]);
  }
  return match;
}

Tree tree_for_data(const Tree& tree, const SchemaMatch& match) {
  Tree result = tree;
  rewrite_sets(result, [&](const TreeNode& node, std::span<const int32_t> set, Indices& sets) {
    const Indices& known_codes = match.known_codes[node.column];
    if (known_codes.empty()) sets.insert(sets.end(), set.begin(), set.end());
    for (size_t code = 0; code < known_codes.size(); ++code) {
      const int32_t known = known_codes[code];
      const bool goes_right =
          known < 0 ? !node.missing_left : std::ranges::binary_search(set, known);
      if (goes_right) sets.push_back(static_cast<int32_t>(code));
    }
  });
  for (TreeNode& node : result.nodes) {
    // A column that sparse data stops short of keeps its number, and so reads as missing.
    if (!node.is_leaf() && match.columns[node.column] >= 0)
      node.column = match.columns[node.column];
  }
  return result;
}

void widen_categories(Model& model, const Schema& given, MatchRules rules) {
  const SchemaMatch match = match_schema(model.schema, given, rules);
  std::vector<Categories>& dictionaries = model.schema.categories;
  Indices old_sizes;
  for (size_t column = 0; column < dictionaries.size(); ++column) {
    old_sizes.push_back(static_cast<int32_t>(dictionaries[column].size()));
    if (match.known_codes[column].empty()) continue;
    append_unknown(dictionaries[column], given.categories[match.columns[column]],
                   match.known_codes[column]);
  }
  if (dictionaries.empty()) return;

  for (Tree& tree : model.trees) {
    rewrite_sets(tree, [&](const TreeNode& node, std::span<const int32_t> set, Indices& sets) {
      const int32_t first_new = old_sizes[node.column];
      const auto end_new = static_cast<int32_t>(dictionaries[node.column].size());
      if (first_new == end_new) {
        sets.insert(sets.end(), set.begin(), set.end());
        return;
      }
      sets.insert(sets.end(), set.begin(), std::ranges::lower_bound(set, first_new));
      if (node.missing_left) return;
      for (int32_t code = first_new; code < end_new; ++code) sets.push_back(code);
    });
  }
}

SchemaMatch match_back(const Schema& known, const Schema& given, MatchRules rules) {
  const SchemaMatch forward = match_schema(known, given, rules);
  SchemaMatch back{Indices(given.columns, -1), std::vector<Indices>(given.columns)};
  for (int32_t column = 0; column < known.columns; ++column) {
    const int32_t position = forward.columns[column];
    if (position < 0) continue;
    back.columns[position] = column;
    back.known_codes[position] = match_codes(given, position, known, column);
  }
  if (const auto extra = std::ranges::find(back.columns, -1); extra != back.columns.end()) {
    throw InputError("feature_names mismatch: the model to be trained further has no ",
                     given.describe(static_cast<int32_t>(extra - back.columns.begin())));
  }
  return back;
}

}  // namespace hornbeam
