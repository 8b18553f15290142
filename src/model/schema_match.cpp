#include "model/schema_match.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "model/known_schema.h"

namespace hornbeam {
namespace {

using Indices = std::vector<int32_t>;
using Texts = std::vector<std::string>;
using Numbers = std::vector<int64_t>;

bool is_counting(const Indices& indices) {
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != static_cast<int32_t>(i)) return false;
  }
  return true;
}

SchemaMatch match_columns(const Schema& known, const Schema& given, MatchRules rules) {
  if (rules.by_name && !known.names.empty() && !given.names.empty() && known.names != given.names) {
    return {match_names(known, given.names)};
  }
  if (given.columns > known.columns || (given.columns < known.columns && !rules.allow_narrower)) {
    throw InputError("Feature shape mismatch: expected ", known.columns,
                     " columns, but the data has ", given.columns);
  }
  return {.known_width = known.columns, .given_width = given.columns};
}

// Empty where the codes agree.
Indices match_codes(const KnownSchema& known, int32_t column, const Categories& theirs) {
  const Categories& ours = known->categories[column];
  if (ours == theirs) return {};
  const auto* texts = std::get_if<Texts>(&theirs.values);
  const bool comparable = texts == nullptr
                              ? known.index_of(column).has_numbers()
                              : std::holds_alternative<Texts>(ours.values) ||
                                    std::ranges::all_of(*texts, [](const std::string& text) {
                                      return number_in(text).has_value();
                                    });
  if (!comparable && !known->is_blank(column)) {
    throw InputError(known->describe(column), " must have ", texts == nullptr ? "text" : "integer",
                     " categories, as in training, but has ",
                     texts == nullptr ? "integers" : "text");
  }
  Indices codes(theirs.size());
  for (int64_t code = 0; code < theirs.size(); ++code) {
    codes[code] = texts != nullptr ? known.code_of(column, (*texts)[code])
                                   : known.code_of({column, false}, {integer_at(theirs, code)});
  }
  return is_counting(codes) ? Indices() : codes;
}

[[noreturn]] void refuse_kind(const Schema& known, int32_t column, bool categorical) {
  throw InputError(known.describe(column), " must be ", categorical ? "categorical" : "numeric",
                   ", as in training, but is ", categorical ? "numeric" : "categorical");
}

// A known schema with no types is an array's, whose numbers no dictionary's codes can stand for.
void check_kinds_agree(const Schema& known, int32_t column, const Schema& given, int32_t position) {
  if (given.types.empty() || known.is_blank(column)) return;
  const Categories* theirs = dictionary_of(given, position);
  if (known.types.empty() && theirs == nullptr) return;
  const bool categorical = known.is_categorical(column);
  if (categorical != given.is_categorical(position)) refuse_kind(known, column, categorical);
  if (theirs != nullptr && theirs->is_improvised) {
    throw InputError("the categories of ", known.describe(column), " are known only by their ",
                     "codes, which plain text does not have: give the codes, or a categorical ",
                     "column with the same categories in the same order as in training");
  }
}

void set_codes(SchemaMatch& match, int32_t column, Indices codes) {
  if (codes.empty()) return;
  match.known_codes.resize(match.size());
  match.known_codes[column] = std::move(codes);
}

void match_values(const KnownSchema& known, int32_t column, const Schema& given,
                  SchemaMatch& match) {
  const int32_t position = match.position_of(column);
  if (position < 0 || given.is_blank(position)) return;
  if (dictionary_of(*known, column) != nullptr) {
    if (const Categories* theirs = dictionary_of(given, position)) {
      return set_codes(match, column, match_codes(known, column, *theirs));
    }
    const CategoryIndex& index = known.index_of(column);
    const bool coded = given.is_categorical(position);
    if (coded && index.counts_from_zero()) return;
    if (index.has_numbers())
      return match.by_value.push_back({column, coded || given.types.empty()});
  }
  check_kinds_agree(*known, column, given, position);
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

// Nothing unless every text spells an integer.
std::optional<Numbers> integers_in(const Texts& texts) {
  Numbers integers;
  for (const std::string& text : texts) {
    const Number number = number_in(text).value_or(0.5);
    if (!number.is_whole() || number.magnitude() > INT64_MAX) return std::nullopt;
    integers.push_back(static_cast<int64_t>(number.to_integer()));
  }
  return integers;
}

// Integers stay integers for as long as only integers join them.
void append_unknown(Categories& ours, Categories theirs, std::span<const int32_t> known_codes) {
  std::visit(
      [&]<class List>(List& list) {
        List unknown;
        for (size_t code = 0; code < known_codes.size(); ++code) {
          if (known_codes[code] < 0) unknown.push_back(std::move(list[code]));
        }
        list = std::move(unknown);
      },
      theirs.values);
  if (std::holds_alternative<Texts>(ours.values)) {
    theirs = as_text(theirs, holds_floats(ours));
  } else if (const auto* texts = std::get_if<Texts>(&theirs.values)) {
    if (std::optional<Numbers> integers = integers_in(*texts)) {
      theirs.values = std::move(*integers);
    } else {
      ours = as_text(ours, holds_floats(theirs));
    }
  }
  std::visit(
      [&]<class List>(List& list) {
        const List& more = std::get<List>(theirs.values);
        list.insert(list.end(), more.begin(), more.end());
      },
      ours.values);
}

// The data's code of each known category, or -1. Empty where the codes agree.
Indices codes_back(const Schema& known, int32_t column, const Categories& theirs,
                   std::span<const int32_t> known_codes) {
  Indices back(known.categories[column].size(), -1);
  for (int32_t code = 0; code < theirs.size(); ++code) {
    const int32_t known_code = known_codes.empty() ? code : known_codes[code];
    if (known_code < 0) continue;
    if (std::exchange(back[known_code], code) >= 0) {
      throw InputError(known.describe(column),
                       " has two spellings of one of the model's categories");
    }
  }
  return is_counting(back) ? Indices() : back;
}

}  // namespace

int32_t SchemaMatch::size() const {
  return columns.empty() ? known_width : static_cast<int32_t>(columns.size());
}

int32_t SchemaMatch::position_of(int32_t column) const {
  if (!columns.empty()) return columns[column];
  return column < given_width ? column : -1;
}

std::span<const int32_t> SchemaMatch::codes_of(int32_t column) const {
  return known_codes.empty() ? std::span<const int32_t>() : known_codes[column];
}

bool SchemaMatch::is_identity() const {
  return given_width >= known_width && is_counting(columns) &&
         std::ranges::all_of(known_codes, &Indices::empty);
}

std::vector<int32_t> match_names(const Schema& known, std::span<const std::string> names) {
  std::unordered_map<std::string_view, int32_t> positions(names.size());
  for (int32_t position = 0; position < std::ssize(names); ++position) {
    positions.emplace(names[position], position);
  }
  // LightGBM's models name their columns with underscores in place of spaces.
  std::deque<std::string> respelt;
  std::unordered_set<std::string_view> own_names;
  for (int32_t position = 0; position < std::ssize(names); ++position) {
    if (names[position].find(' ') == std::string::npos) continue;
    if (own_names.empty()) own_names.insert(known.names.begin(), known.names.end());
    if (own_names.contains(names[position])) continue;
    std::ranges::replace(respelt.emplace_back(names[position]), ' ', '_');
    positions.emplace(respelt.back(), position);
  }
  Indices columns(known.columns);
  std::ranges::transform(known.names, columns.begin(), [&](const std::string& name) {
    const auto found = positions.find(name);
    return found == positions.end() ? -1 : found->second;
  });
  if (const auto absent = std::ranges::count(columns, -1); absent > 0) {
    const auto first = static_cast<int32_t>(std::ranges::find(columns, -1) - columns.begin());
    throw InputError("feature_names mismatch: the data has no ", known.describe(first),
                     absent > 1 ? join_text(", and lacks ", absent - 1, " more") : "");
  }
  return columns;
}

SchemaMatch match_schema(const KnownSchema& known, const Schema& given, MatchRules rules) {
  SchemaMatch match = match_columns(*known, given, rules);
  if (known->categories.empty() && given.types.empty()) return match;
  for (int32_t column = 0; column < known->columns; ++column) {
    match_values(known, column, given, match);
  }
  return match;
}

SchemaMatch match_schema(const Schema& known, const Schema& given, MatchRules rules) {
  return match_schema(KnownSchema::borrowing(known), given, rules);
}

Tree tree_for_data(const Tree& tree, const SchemaMatch& match) {
  Tree result = tree;
  rewrite_sets(result, [&](const TreeNode& node, std::span<const int32_t> set, Indices& sets) {
    const std::span<const int32_t> known_codes = match.codes_of(node.column);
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
    if (!node.is_leaf() && match.position_of(node.column) >= 0) {
      node.column = match.position_of(node.column);
    }
  }
  return result;
}

void widen_categories(Model& model, const Schema& given, MatchRules rules) {
  const SchemaMatch match = match_schema(model.schema, given, rules);
  std::vector<Categories>& dictionaries = model.schema.categories;
  Indices old_sizes;
  for (int32_t column = 0; column < std::ssize(dictionaries); ++column) {
    old_sizes.push_back(static_cast<int32_t>(dictionaries[column].size()));
    if (match.codes_of(column).empty()) continue;
    append_unknown(dictionaries[column], given.categories[match.position_of(column)],
                   match.codes_of(column));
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
  SchemaMatch back{.known_width = given.columns, .given_width = known.columns};
  if (!forward.columns.empty()) {
    back = {Indices(given.columns, -1)};
    for (int32_t column = 0; column < known.columns; ++column) {
      back.columns[forward.columns[column]] = column;
    }
  }
  if (const auto extra = std::ranges::find(back.columns, -1); extra != back.columns.end()) {
    throw InputError("feature_names mismatch: the model to be trained further has no ",
                     given.describe(static_cast<int32_t>(extra - back.columns.begin())));
  }
  for (int32_t column = 0; column < std::ssize(known.categories); ++column) {
    const int32_t position = forward.position_of(column);
    if (dictionary_of(known, column) == nullptr || position < 0 || given.is_blank(position))
      continue;
    if (const Categories* theirs = dictionary_of(given, position)) {
      set_codes(back, position, codes_back(known, column, *theirs, forward.codes_of(column)));
    } else if (!given.is_categorical(position) ||
               std::ranges::count(forward.by_value, column, &ValueColumn::column) > 0) {
      throw InputError("to train the model further, ", known.describe(column),
                       " must be a data frame's column of categories, as it was before");
    }
  }
  return back;
}

}  // namespace hornbeam
