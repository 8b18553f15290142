#pragma once

#include <cmath>

#include "model/input_rules.h"
#include "model/schema.h"
#include "model/tree.h"

namespace hornbeam {

// A split as XGBoost's dumps and node table put it: a question, and the child for each answer.
struct ShownSplit {
  enum class Kind { kNumber, kInteger, kRanked, kIndicator, kCategories };

  ShownSplit(const TreeNode& node, const Schema& schema, const InputRules& inputs)
      : threshold(node.threshold),
        yes(node.left),
        no(node.right),
        missing(node.missing_left ? node.left : node.right) {
    const std::string_view type =
        node.column < std::ssize(schema.types) ? schema.types[node.column] : std::string_view();
    if (node.categorical) {
      kind = Kind::kCategories;
      std::swap(yes, no);
    } else if (const RankedColumn* ranked = inputs.find_ranked(node.column);
               ranked != nullptr && !ranked->keeps_hours()) {
      kind = Kind::kRanked;
      threshold = ranked->edge_at(node.threshold).value_or(threshold);
    } else if (type == "i") {
      // An indicator is taken to be either present or missing.
      kind = Kind::kIndicator;
      if (node.missing_left) std::swap(yes, no);
    } else if (type == "int") {
      kind = Kind::kInteger;
      threshold = std::ceil(threshold);
    }
  }

  bool has_threshold() const { return kind != Kind::kIndicator && kind != Kind::kCategories; }

  Kind kind = Kind::kNumber;
  double threshold;  // a float32, unless the column is ranked
  int32_t yes;
  int32_t no;
  int32_t missing;
};

}  // namespace hornbeam
