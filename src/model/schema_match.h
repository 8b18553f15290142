#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// How the columns and category codes of a `known` schema (a model's, or a reference matrix's)
// appear in `given` data.
struct SchemaMatch {
  // For each known column, its position in the data, or -1 if sparse data stops short of it.
  std::vector<int32_t> columns;
  // For each known column, the known code of each of the data's codes, or -1 for a category that
  // is not known. Empty where the codes agree already, or either side has bare codes.
  std::vector<std::vector<int32_t>> known_codes;

  bool is_identity() const;
};

struct MatchRules {
  bool by_name = true;          // align by name when both sides have names; otherwise by position
  bool allow_narrower = false;  // for sparse data, whose last columns may have no entries
};

// Matches categories by value. When names are used, extra columns in the data are ignored. Throws
// an InputError naming a column that is absent, or categorical on one side only, or the two column
// counts if they differ. Nameless data with no types matches by position, its values taken as
// codes.
SchemaMatch match_schema(const Schema& known, const Schema& given, MatchRules rules = {});

// The same tree, reading the data's columns and codes. Unknown categories go the way of missing
// values. Node numbers are kept.
Tree tree_for_data(const Tree& tree, const SchemaMatch& match);

// Prepares a model for more training on `given` data. Categories that the model lacks are appended
// to its dictionaries, and its trees go on sending them the way of missing values.
void widen_categories(Model& model, const Schema& given, MatchRules rules = {});

// The match that takes a tree grown on `given` data into the terms of a `known` schema that has
// been widened for it: tree_for_data(tree, match_back(known, given)). Throws as match_schema does,
// and also for a column of the data that `known` lacks.
SchemaMatch match_back(const Schema& known, const Schema& given, MatchRules rules = {});

}  // namespace hornbeam
