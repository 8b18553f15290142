#include "model/catboost_columns.h"

#include <set>

#include "base/number_text.h"
#include "model/imported_model.h"

namespace hornbeam::catboost {
namespace {

using Texts = std::vector<std::string>;

// Integers below this join the dictionaries of integer columns, even if no split names them.
constexpr int64_t kSmallIntegers = 256;

// The file has hashes both as signed and as unsigned numbers.
uint32_t hash_in(const Json& object, const char* key) {
  return static_cast<uint32_t>(integer_in(object, key, INT32_MIN, UINT32_MAX));
}

bool spells_integer(const std::string& text) { return parse_exactly<int64_t>(text).has_value(); }

}  // namespace

Columns::Columns(const Json& features_info) {
  for (const char* kind : {"text_features", "embedding_features", "estimated_features"}) {
    if (optional_member(features_info, kind).empty()) continue;
    throw InputError("it has ", kind, ", which cannot be converted");
  }
  if (!optional_member(features_info, "ctrs").empty()) {
    throw InputError(
        "it has category statistics (CTRs), which cannot be converted: train it with "
        "a one_hot_max_size of at least the number of categories in any column");
  }
  const Json& numeric = list_in(features_info, "float_features");
  const Json& categorical = list_in(features_info, "categorical_features");
  schema_.columns = static_cast<int32_t>(numeric.size() + categorical.size());
  if (schema_.columns == 0) throw InputError("'features_info' has no columns");
  schema_.names.resize(schema_.columns);
  schema_.types.resize(schema_.columns);
  schema_.categories.resize(schema_.columns);
  const auto add_column = [&](const Json& feature, int64_t index, const char* type) {
    integer_in(feature, "feature_index", index, index);
    const int64_t column = integer_in(feature, "flat_feature_index", 0, schema_.columns - 1);
    if (!schema_.types[column].empty()) throw InputError("column ", column, " is described twice");
    schema_.types[column] = type;
    if (feature.contains("feature_id")) schema_.names[column] = text_in(feature, "feature_id");
    return static_cast<int32_t>(column);
  };
  for (const Json& feature : numeric) {
    const std::string& rule = text_in(feature, "nan_value_treatment");
    if (rule != "AsIs" && rule != "AsFalse" && rule != "AsTrue") {
      throw InputError("'nan_value_treatment' must be AsIs, AsFalse or AsTrue");
    }
    const bool goes_right = rule == "AsTrue" && optional_member(feature, "has_nans") == true;
    numeric_.push_back({add_column(feature, std::ssize(numeric_), "float"), !goes_right});
  }
  for (const Json& feature : categorical) {
    categorical_.push_back(add_column(feature, std::ssize(categorical_), "c"));
  }
  bool are_named = false;
  for (int32_t column = 0; const std::string& name : schema_.names) {
    are_named |= name != std::to_string(column++) && !name.empty();
  }
  if (!are_named) schema_.names.clear();
  check_column_names(schema_.names);
  for (const Json& entry : list_in(features_info, "cat_features_hash")) {
    text_by_hash_.emplace(hash_in(entry, "hash"), text_in(entry, "value"));
  }
}

int32_t Columns::code_of(int32_t column, uint32_t hash) {
  auto& texts = std::get<Texts>(schema_.categories[column].values);
  const auto [entry, is_new] =
      codes_.emplace(std::pair(column, hash), static_cast<int32_t>(texts.size()));
  if (!is_new) return entry->second;
  const auto text = text_by_hash_.find(hash);
  if (text == text_by_hash_.end()) {
    throw InputError("a category of ", schema_.describe(column),
                     " is known only by its hash: give ",
                     "rows with every category, such as the training data, as `data` to ",
                     "hornbeam.from_catboost or as `pool` to CatBoost's save_model");
  }
  text_left_ -= std::ssize(text->second);
  if (text_left_ < 0) throw InputError("its categories would take too much memory");
  texts.push_back(text->second);
  return entry->second;
}

void Columns::read_split(const Json& split, int32_t node, Tree& tree) {
  TreeNode& ours = tree.nodes[node];
  const std::string& type = text_in(split, "split_type");
  if (type == "FloatFeature") {
    const Numeric feature =
        numeric_[integer_in(split, "float_feature_index", 0, std::ssize(numeric_) - 1)];
    ours.column = feature.column;
    ours.missing_left = feature.missing_left;
    // CatBoost asks whether the value, as a float32, is above the border.
    ours.threshold = std::nextafter(as_float(optional_member(split, "border"), "border"), FLT_MAX);
  } else if (type == "OneHotFeature") {
    ours.column =
        categorical_[integer_in(split, "cat_feature_index", 0, std::ssize(categorical_) - 1)];
    ours.missing_left = ours.categorical = true;
    ours.first_category = static_cast<uint32_t>(tree.categories.size());
    ours.category_count = 1;
    tree.categories.push_back(code_of(ours.column, hash_in(split, "value")));
  } else {
    throw InputError("it has a split of type '", type, "', which cannot be converted");
  }
}

// The file does not say which column a category belongs to, unless a split names it. The others go
// the way of missing values, which is the way that CatBoost sends them. But in an array, a small
// number that is not in the dictionary would be taken for a code. So a column that may hold
// integers also gets 0, which rules that out, and the other small integers of the training data.
Schema Columns::take_schema() {
  std::set<std::string> small{"0"};
  for (const auto& [hash, text] : text_by_hash_) {
    const int64_t value = parse_exactly<int64_t>(text).value_or(-1);
    if (value >= 0 && value < kSmallIntegers) small.insert(std::to_string(value));
  }
  for (const int32_t column : categorical_) {
    auto& texts = std::get<Texts>(schema_.categories[column].values);
    if (texts.empty()) {
      texts.emplace_back("0");
    } else if (std::ranges::all_of(texts, spells_integer)) {
      const std::set<std::string> named(texts.begin(), texts.end());
      std::ranges::set_difference(small, named, std::back_inserter(texts));
    }
  }
  if (categorical_.empty()) {
    schema_.types.clear();
    schema_.categories.clear();
  }
  return std::move(schema_);
}

}  // namespace hornbeam::catboost
