#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/caller.h"
#include "base/error.h"
#include "model/model.h"

// What the tests of parameters and models share.
namespace hornbeam {

inline const std::filesystem::path kXgboostFixtures = "tests/fixtures/xgboost";

// Records the warnings that are given while it lives.
struct Warnings {
  std::vector<std::string> messages;
  Caller caller{.warn = [this](const std::string& message) { messages.push_back(message); }};
  CallerScope scope{caller};
};

// Whether `call` throws an error of this type whose message has all the `parts`.
template <class Thrown = InputError, class Call>
testing::AssertionResult refuses(const Call& call, std::initializer_list<std::string_view> parts) {
  try {
    call();
  } catch (const Thrown& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return testing::AssertionFailure() << "no '" << part << "' in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// The definition in tree.h, followed plainly.
inline int32_t leaf_reached(const Tree& tree, std::span<const float> row) {
  int32_t at = 0;
  while (!tree.nodes[at].is_leaf()) {
    const TreeNode& node = tree.nodes[at];
    const float value = node.column < std::ssize(row) ? row[node.column] : NAN;
    const bool left = std::isnan(value)  ? node.missing_left
                      : node.categorical ? std::ranges::count(tree.categories_of(node), value) == 0
                                         : value < node.threshold;
    at = left ? node.left : node.right;
  }
  return at;
}

// Splits random leaves, on random columns of the schema. Values span float32's whole range.
inline Tree random_tree(const Schema& schema, int32_t splits, int32_t width, std::mt19937& random) {
  const auto any_float = [&] {
    return std::ldexp(static_cast<float>(random() % (1 << 24)) - 0x1p23F,
                      static_cast<int>(random() % 250) - 150);
  };
  Tree tree{.leaf_width = width, .nodes = {{}}};
  while (std::ssize(tree.nodes) < 2 * splits + 1) {
    const auto count = static_cast<int32_t>(tree.nodes.size());
    TreeNode& node = tree.nodes[random() % count];
    if (!node.is_leaf()) continue;
    node = {count, count + 1, static_cast<int32_t>(random() % schema.columns)};
    node.missing_left = random() % 2 == 0;
    tree.nodes.resize(count + 2);
  }
  for (TreeNode& node : tree.nodes) {
    node.gain = any_float();
    node.cover = any_float();
    for (int32_t i = 0; i < width; ++i) {
      tree.leaf_values.push_back(node.is_leaf() ? any_float() : 0);
      tree.base_weights.push_back(any_float());
    }
    if (node.is_leaf()) continue;
    node.categorical = schema.is_categorical(node.column);
    if (!node.categorical) {
      node.threshold = any_float();
      continue;
    }
    node.first_category = tree.categories.size();
    const int64_t codes = schema.categories[node.column].size();
    for (int32_t code = random() % codes; code < codes; code += 1 + random() % 3) {
      tree.categories.push_back(code);
    }
    node.category_count = tree.categories.size() - node.first_category;
  }
  return tree;
}

inline Schema mixed_schema() {
  return {3,
          {"a\"\\u\n\b<&>", "東京", "floor"},
          {"float", "c", "c"},
          {{},
           {std::vector<std::string>{"", "Zürich", "Oslo", "東京", std::string("a\0b", 3)}},
           {std::vector<int64_t>{7, 65535, 0}, 12}}};
}

inline void add_round(Model& model, Tree tree) {
  model.trees.push_back(std::move(tree));
  model.tree_outputs.push_back(0);
  model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
}

}  // namespace hornbeam
