#include "params/declarations.h"

namespace hornbeam {
namespace {

AllowedValues anything() { return {}; }
AllowedValues at_least(double low) { return {.low = low}; }
AllowedValues above(double low) { return {.low = low, .includes_low = false}; }
AllowedValues between(double low, double high) { return {.low = low, .high = high}; }
AllowedValues one_of(std::string_view words) { return {.choices = split_words(words)}; }

AllowedValues above_and_at_most(double low, double high) {
  return {.low = low, .high = high, .includes_low = false};
}

AllowedValues at_least_and_below(double low, double high) {
  return {.low = low, .high = high, .includes_high = false};
}

AllowedValues an_objective() {
  AllowedValues allowed;
  for (const ObjectiveTraits& each : objectives()) allowed.choices.push_back(each.name);
  return allowed;
}

}  // namespace

std::span<const Declaration> declarations() {
#define HB_DECLARATION(section, Type, name, initial, allowed, alias, help) \
  {#section, #name, alias, &Params::name, allowed, help},
  static const Declaration all[] = {HB_EACH_PARAM(HB_DECLARATION)};
#undef HB_DECLARATION
  return all;
}

const Declaration* find_declaration(std::string_view name_or_alias) {
  if (name_or_alias.empty()) return nullptr;
  for (const Declaration& declared : declarations()) {
    if (declared.name == name_or_alias || declared.alias == name_or_alias) return &declared;
  }
  return nullptr;
}

bool objective_reads(const Params& params, std::string_view parameter) {
  return find_declaration(parameter)->section == params.traits().section;
}

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const size_t end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

}  // namespace hornbeam
