#include "model/lightgbm_columns.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "model/imported_model.h"

namespace hornbeam::lightgbm {
namespace {

// Bounds the search for the columns that lists of categories belong to.
constexpr int64_t kMostPairings = int64_t{1} << 26;

std::vector<std::string> read_names(const Section& header, int32_t columns,
                                    const FrameColumns& frame) {
  const std::vector<std::string_view> words = header.words("feature_names", columns);
  if (frame.category_columns && std::ssize(frame.names) != columns) {
    throw InputError("the model has ", columns, " columns, but the frame has ", frame.names.size());
  }
  std::vector<std::string> names(words.begin(), words.end());
  bool are_made_up = true;
  for (int32_t column = 0; column < columns; ++column) {
    are_made_up = are_made_up && names[column] == "Column_" + std::to_string(column);
  }
  if (are_made_up) return {};
  check_column_names(names);
  for (int32_t column = 0; column < std::ssize(frame.names); ++column) {
    std::string respelt = frame.names[column];
    std::ranges::replace(respelt, ' ', '_');
    if (respelt != names[column]) {
      throw InputError("column ", column, " of the model is '", names[column],
                       "', but that of the frame is '", frame.names[column], "'");
    }
  }
  return frame.names.empty() ? names : frame.names;
}

// Whatever is not an integer is kept as Python spells it.
Categories read_categories(const nlohmann::json& list) {
  if (!list.is_array()) throw InputError("'pandas_categorical' must hold lists");
  const auto is_int64 = [](const nlohmann::json& item) {
    return item.is_number_integer() &&
           (!item.is_number_unsigned() || item.get<uint64_t>() <= INT64_MAX);
  };
  if (!list.empty() && std::all_of(list.begin(), list.end(), is_int64)) {
    return {list.get<std::vector<int64_t>>()};
  }
  std::vector<std::string> texts;
  for (const nlohmann::json& item : list) {
    if (item.is_string()) {
      texts.push_back(item.get<std::string>());
    } else if (item.is_boolean()) {
      texts.emplace_back(item.get<bool>() ? "True" : "False");
    } else if (item.is_number()) {
      texts.push_back(item.dump());
    } else {
      throw InputError("'pandas_categorical' has a category that is neither text nor a number");
    }
  }
  return {std::move(texts)};
}

std::vector<Categories> read_category_lists(std::string_view text) {
  if (text.empty()) return {};
  const nlohmann::json lists = nlohmann::json::parse(text, nullptr, false);
  if (!lists.is_null() && !lists.is_array()) {
    throw InputError("'pandas_categorical' is cut off, or is not a list in JSON");
  }
  std::vector<Categories> all;
  for (const nlohmann::json& list : lists) all.push_back(read_categories(list));
  return all;
}

// What training saw of a column.
struct Seen {
  bool is_categorical = false;
  bool is_unused = false;
  double largest = -1;  // of the values, if they could all be codes; otherwise infinite

  bool may_be_codes_of(const Categories& list) const {
    return largest < static_cast<double>(list.size());
  }
  bool is_likely_codes_of(const Categories& list) const {
    return is_categorical ? may_be_codes_of(list) : largest + 1 == static_cast<double>(list.size());
  }
};

// `info` is "none", a range such as "[0:4]", or categories such as "-1:2:0".
Seen read_seen(std::string_view info) {
  if (info == "none") return {.is_unused = true};
  Seen seen{.is_categorical = !info.starts_with('[')};
  for (const std::string_view word : split_words(info, "[:]")) {
    const double value = parse_exactly<double>(word).value_or(HUGE_VAL);
    const bool is_code = value == std::floor(value) && (value >= 0 || seen.is_categorical);
    seen.largest = std::max(seen.largest, is_code ? value : HUGE_VAL);
  }
  return seen;
}

std::vector<Seen> read_all_seen(const TextFile& file, int32_t columns) {
  std::vector<Seen> all;
  for (const std::string_view info : file.header.words("feature_infos", columns)) {
    all.push_back(read_seen(info));
  }
  for (const std::string_view word :
       split_words(file.parameters.find("categorical_feature"), ",")) {
    const int32_t column = parse_exactly<int32_t>(word).value_or(-1);
    if (column >= 0 && column < columns && all[column].is_unused) all[column].is_categorical = true;
  }
  return all;
}

// The column of each list, if there is just one way to pair them in order.
template <class Fits, class MayLack>
std::optional<std::vector<int32_t>> only_pairing(int64_t lists, int64_t columns, const Fits& fits,
                                                 const MayLack& may_lack) {
  const int64_t spare = columns - lists;
  if (spare < 0 || (lists + 1) * (spare + 1) > kMostPairings) return std::nullopt;
  // The number of ways, up to two, to go on after so many lists and so many columns without one.
  std::vector<uint8_t> table((lists + 1) * (spare + 1));
  const auto ways = [&](int64_t list, int64_t skipped) -> uint8_t& {
    return table[list * (spare + 1) + skipped];
  };
  const auto by_pairing = [&](int64_t list, int64_t skipped) {
    return list < lists && fits(list, list + skipped) ? ways(list + 1, skipped) : 0;
  };
  for (int64_t list = lists; list >= 0; --list) {
    for (int64_t skipped = spare; skipped >= 0; --skipped) {
      const int by_skipping =
          skipped < spare && may_lack(list + skipped) ? ways(list, skipped + 1) : 0;
      const int at_end = list == lists && skipped == spare ? 1 : 0;
      ways(list, skipped) = std::min(by_pairing(list, skipped) + by_skipping + at_end, 2);
    }
  }
  if (ways(0, 0) != 1) return std::nullopt;
  std::vector<int32_t> paired;
  for (int32_t column = 0; std::ssize(paired) < lists; ++column) {
    if (by_pairing(std::ssize(paired), column - std::ssize(paired)) > 0) paired.push_back(column);
  }
  return paired;
}

// The file lists the categories of a frame's categorical columns in order, but does not say which
// columns those are. They need not be the ones that LightGBM splits as categorical: it takes
// ordered categories as numbers, and may be told to take integers as categories. A wrong answer
// cannot go unnoticed, as the frame then has categories where the model wants numbers.
std::vector<int32_t> find_category_columns(const std::vector<Categories>& lists,
                                           const std::vector<Seen>& seen) {
  const auto likely = [&](int64_t list, int64_t column) {
    return seen[column].is_likely_codes_of(lists[list]);
  };
  const auto possible = [&](int64_t list, int64_t column) {
    return seen[column].may_be_codes_of(lists[list]);
  };
  const auto numeric = [&](int64_t column) { return !seen[column].is_categorical; };
  const auto any = [](int64_t) { return true; };
  const int64_t count = std::ssize(lists);
  const int64_t columns = std::ssize(seen);
  auto paired = only_pairing(count, columns, likely, numeric);
  if (!paired) paired = only_pairing(count, columns, possible, numeric);
  if (!paired) paired = only_pairing(count, columns, likely, any);
  if (paired) return *paired;
  throw InputError("it does not tell which columns its ", count, " lists of pandas categories ",
                   "belong to: give hornbeam.from_lightgbm the model and a frame with its columns");
}

}  // namespace

Schema read_schema(const TextFile& file, const FrameColumns& frame) {
  Schema schema{.columns = file.header.integer("max_feature_idx", 0, (1 << 28) - 1) + 1};
  schema.names = read_names(file.header, schema.columns, frame);
  std::vector<Categories> lists = read_category_lists(file.pandas_categories);
  if (lists.empty()) return schema;
  const std::vector<int32_t> columns =
      frame.category_columns ? *frame.category_columns
                             : find_category_columns(lists, read_all_seen(file, schema.columns));
  if (columns.size() != lists.size()) {
    throw InputError("the model was trained on ", lists.size(),
                     " columns of categories, but the frame has ", columns.size());
  }
  schema.types.assign(schema.columns, "float");
  schema.categories.resize(schema.columns);
  for (size_t index = 0; const int32_t column : columns) {
    schema.types.at(column) = "c";
    schema.categories[column] = std::move(lists[index++]);
  }
  return schema;
}

}  // namespace hornbeam::lightgbm
