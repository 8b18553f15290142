#include <algorithm>

#include "base/error.h"
#include "model/model_document.h"

namespace hornbeam {
namespace {

std::vector<float> read_edges(const Document& part, int32_t column, const Schema& schema) {
  std::vector<float> edges = part.floats("edges");
  if (schema.is_categorical(column) && !edges.empty()) {
    throw InputError(schema.describe(column), " is categorical, but has edges");
  }
  if (std::ssize(edges) >= kMostStatisticLevels) {
    throw InputError("'edges' must have fewer than ", kMostStatisticLevels, " values");
  }
  if (std::ranges::any_of(edges, is_missing) || !std::ranges::is_sorted(edges)) {
    throw InputError("'edges' must ascend");
  }
  return edges;
}

std::vector<uint64_t> read_keys(const Document::List& parts) {
  std::vector<std::span<const int64_t>> lists;
  for (const Document& part : parts) {
    if (lists.emplace_back(part.integers("levels")).size() != lists.front().size()) {
      throw InputError("its parts have different numbers of 'levels'");
    }
  }
  if (lists.front().size() >= INT32_MAX) throw InputError("it has too many keys");
  std::vector<uint64_t> keys(lists.front().size());
  for (size_t entry = 0; entry < keys.size(); ++entry) {
    for (size_t part = 0; part < lists.size(); ++part) {
      const int64_t level = lists[part][entry];
      if (level < -1 || level >= kMostStatisticLevels) {
        throw InputError("'levels' must be from -1 to ", kMostStatisticLevels - 1, ", not ", level);
      }
      keys[entry] = extended_statistic_key(keys[entry], static_cast<int32_t>(level));
    }
    if (entry > 0 && keys[entry] <= keys[entry - 1]) {
      throw InputError("key ", entry, " does not come after the one before it");
    }
  }
  return keys;
}

// Levels are kept part by part, since they are narrower than keys and fit JSON's numbers.
Document part_document(const StatisticTable& table, int part, int32_t column) {
  Document::Integers levels;
  levels.values.reserve(table.keys.size());
  for (const uint64_t key : table.keys) {
    levels.values.push_back(statistic_level(key, part, static_cast<int>(table.edges.size())));
  }
  levels.narrow();
  Document document;
  document["column"].value = int64_t{column};
  document["edges"].value = table.edges[part];
  document["levels"].value = std::move(levels);
  return document;
}

}  // namespace

Derivation read_statistic_table(const Document& document, const Schema& schema) {
  const Document::List& parts = document.list("parts");
  if (parts.empty() || parts.size() > kMostStatisticParts) {
    throw InputError("it must have 1 to ", kMostStatisticParts, " parts, not ", parts.size());
  }
  Derivation derivation{.names = document.texts("names")};
  StatisticTable table{.keys = read_keys(parts), .values = document.floats("values")};
  for (const Document& part : parts) {
    const int32_t column = part.integer("column", 0, schema.columns - 1);
    table.edges.push_back(read_edges(part, column, schema));
    if (std::ranges::count(derivation.sources, column) > 0) {
      throw InputError("it has ", schema.describe(column), " twice");
    }
    derivation.sources.push_back(column);
  }
  if (derivation.names.empty()) throw InputError("'names' is empty");
  const size_t expected = (table.keys.size() + 1) * derivation.names.size();
  if (table.values.size() != expected) {
    throw InputError("'values' has ", table.values.size(), " values, not ", expected);
  }
  derivation.rule = std::move(table);
  return derivation;
}

Document statistic_document(const StatisticTable& table, std::span<const int32_t> sources) {
  Document::List parts;
  for (int part = 0; part < std::ssize(sources); ++part) {
    parts.push_back(part_document(table, part, sources[part]));
  }
  Document document;
  document["parts"].value = std::move(parts);
  document["values"].value = table.values;
  return document;
}

}  // namespace hornbeam
