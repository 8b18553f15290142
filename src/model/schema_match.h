#pragma once

#include <span>
#include <vector>

#include "model/model.h"

namespace hornbeam {

// A known column whose categories the data gives as plain numbers.
struct ValueColumn {
  int32_t column;
  bool may_hold_codes;  // as an array may, and a frame's numeric column may not
};

// How the columns and category codes of a `known` schema (a model's, or a reference matrix's)
// appear in `given` data. The lists are empty where they would say nothing, so that a match costs
// nothing for millions of sparse columns.
struct SchemaMatch {
  // For each known column, its position in the data. Empty if they match by position.
  std::vector<int32_t> columns;
  // For each known column, the known code of each of the data's codes, or -1 for a category that
  // is not known. Empty where the codes agree already, or either side has no dictionary.
  std::vector<std::vector<int32_t>> known_codes;
  // These must become codes before trees read them: see with_known_codes.
  std::vector<ValueColumn> by_value;
  // Of a match by position.
  int32_t known_width = 0;
  int32_t given_width = 0;

  int32_t size() const;

  // -1 if sparse data stops short of the column.
  int32_t position_of(int32_t column) const;
  std::span<const int32_t> codes_of(int32_t column) const;

  // Whether trees need no translating.
  bool is_identity() const;
};

struct MatchRules {
  bool by_name = true;          // align by name when both sides have names; otherwise by position
  bool allow_narrower = false;  // for sparse data, whose last columns may have no entries
};

// The position among `names` of each known column. Throws an InputError naming one that is absent.
std::vector<int32_t> match_names(const Schema& known, std::span<const std::string> names);

// Matches categories by value, whatever their types. When names are used, extra columns in the data
// are ignored. Throws an InputError naming a column that is absent or of a kind that cannot match,
// or the two column counts if they differ. Plain numbers are codes only in data that does not call
// them numeric, and only for categories that are not numbers themselves.
SchemaMatch match_schema(const Schema& known, const Schema& given, MatchRules rules = {});

// The same tree, reading the data's columns and codes. Unknown categories go the way of missing
// values. Node numbers are kept.
Tree tree_for_data(const Tree& tree, const SchemaMatch& match);

// Prepares a model for more training on `given` data. Categories that the model lacks are appended
// to its dictionaries, and its trees go on sending them the way of missing values.
void widen_categories(Model& model, const Schema& given, MatchRules rules = {});

// The match that takes a tree grown on `given` data into the terms of a `known` schema that has
// been widened for it: tree_for_data(tree, match_back(known, given)). Throws as match_schema does,
// and also for a column of the data that `known` lacks, or that gives categories as plain numbers.
SchemaMatch match_back(const Schema& known, const Schema& given, MatchRules rules = {});

}  // namespace hornbeam
