#include "model/feature_map.h"

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/number_text.h"
#include "model/document.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

// Such as "a / b" or "0.5 * a - b".
std::string formula_of(const Combination& rule, std::span<const int32_t> sources,
                       const Schema& schema) {
  if (rule.is_ratio())
    return shown_name(schema, sources[0]) + " / " + shown_name(schema, sources[1]);
  std::string formula;
  for (int32_t term = 0; term < rule.terms; ++term) {
    const float weight = rule.weights[term];
    formula += term == 0 ? (weight < 0 ? "-" : "") : (weight < 0 ? " - " : " + ");
    if (std::abs(weight) != 1) formula += shortest_text(std::abs(weight)) + " * ";
    formula += shown_name(schema, sources[term]);
  }
  return formula;
}

}  // namespace

Schema shown_schema(const Schema& schema, const std::filesystem::path& path) {
  if (path.empty()) return {schema.columns, schema.names, schema.types};
  const std::string content = read_file(path);
  if (!is_utf8(content)) throw InputError("feature map ", text_of(path), " is not UTF-8");
  const auto known_types = split_words("q int float i c");
  Schema shown{schema.columns};
  for (const std::string_view line : split_words(content, "\r\n")) {
    const auto words = split_words(line, " \t");
    if (words.empty()) continue;
    if (words.size() < 3 || parse_integer(words[0]) != std::ssize(shown.names) ||
        std::ranges::count(known_types, words.back()) == 0) {
      throw InputError("feature map ", text_of(path), ": expected '", shown.names.size(),
                       " name type', with a type of q, int, float, i or c, but found '", line, "'");
    }
    const std::string_view last_of_name = words[words.size() - 2];
    shown.names.emplace_back(words[1].data(), last_of_name.data() + last_of_name.size());
    shown.types.emplace_back(words.back());
  }
  if (std::ssize(shown.names) != schema.columns) {
    throw InputError("feature map ", text_of(path), " has ", shown.names.size(),
                     " features, but the model has ", schema.columns);
  }
  return shown;
}

std::string shown_name(const Schema& schema, int32_t column) {
  return schema.names.empty() ? "f" + std::to_string(column) : schema.names[column];
}

std::string shown_name(const Schema& schema, const TreeColumns& columns, int32_t column) {
  const auto [derivation, position] = columns.origin_of(column);
  if (derivation == nullptr) return shown_name(schema, column);
  if (const auto* rule = std::get_if<Combination>(&derivation->rule))
    return formula_of(*rule, derivation->sources, schema);
  std::string name = derivation->names[position];
  for (const int32_t source : derivation->sources) {
    name += (source == derivation->sources.front() ? "(" : ", ") + shown_name(schema, source);
  }
  return name + ")";
}

}  // namespace hornbeam
