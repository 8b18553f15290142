#include "data/categories.h"

#include <algorithm>
#include <type_traits>

#include "base/caller.h"
#include "base/error.h"
#include "model/category_index.h"

namespace hornbeam {
namespace {

template <class Value>
void sort_distinct(std::vector<Value>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

Categories integer_categories(std::vector<int64_t> values, ValueType type) {
  constexpr int kInt8InModelFiles = 9;  // the other types follow in the order of ValueType
  return {std::move(values),
          kInt8InModelFiles + static_cast<int>(type) - static_cast<int>(ValueType::kInt8)};
}

Categories sorted_categories(std::span<const Categories* const> parts, const std::string& column) {
  const auto has_text = [](const Categories* part) {
    return part->size() > 0 && part->values.index() == 0;
  };
  // A part of a column of floats has integers where its values happen to be whole.
  const bool of_floats = std::ranges::any_of(parts, has_text) &&
                         std::ranges::all_of(parts, [&](const Categories* part) {
                           return !has_text(part) || holds_floats(*part);
                         });
  Categories all;
  Categories spelt;
  for (const Categories* part : parts) {
    if (part->size() == 0) continue;
    if (of_floats && !has_text(part)) part = &(spelt = as_text(*part, true));
    if (all.size() == 0) {
      all = *part;
      continue;
    }
    if (part->values.index() != all.values.index()) {
      throw InputError(column, " has text categories in one part and integer ones in another");
    }
    if (part->integer_type != all.integer_type) all.integer_type = Categories().integer_type;
    std::visit(
        [&](auto& values) {
          const auto& more = std::get<std::decay_t<decltype(values)>>(part->values);
          values.insert(values.end(), more.begin(), more.end());
        },
        all.values);
    poll_interrupt();
  }
  std::visit([](auto& values) { sort_distinct(values); }, all.values);
  return all;
}

Categories merge_categories(std::span<const Categories* const> parts, const std::string& column) {
  const Categories* agreed = nullptr;
  for (const Categories* part : parts) {
    if (part->size() == 0) continue;
    if (agreed != nullptr && *part != *agreed) return sorted_categories(parts, column);
    if (agreed == nullptr) agreed = part;
  }
  return agreed == nullptr ? Categories() : *agreed;
}

bool has_repeated_values(const Categories& categories) {
  return std::visit(
      [&](auto values) {
        sort_distinct(values);
        return std::ssize(values) != categories.size();
      },
      categories.values);
}

std::vector<int32_t> codes_in_sorted(const Categories& sorted, const Categories& given) {
  if (given.size() > 0 && given.values.index() > sorted.values.index()) {
    return codes_in_sorted(sorted, as_text(given, true));
  }
  std::vector<int32_t> codes;
  std::visit(
      [&](const auto& values) {
        for (const auto& value : values) {
          const auto& all = std::get<std::decay_t<decltype(values)>>(sorted.values);
          codes.push_back(static_cast<int32_t>(std::ranges::lower_bound(all, value) - all.begin()));
        }
      },
      given.values);
  return codes;
}

}  // namespace hornbeam
