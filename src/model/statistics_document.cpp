#include "model/statistics_document.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/caller.h"
#include "base/error.h"

namespace hornbeam {
namespace {

constexpr int64_t kMostStatistics = 1 << 24;

StatisticTable::Part read_part(const Document& document, const Schema& schema) {
  StatisticTable::Part part{document.integer("column", 0, schema.columns - 1),
                            document.floats("edges")};
  if (schema.is_categorical(part.column) && !part.edges.empty()) {
    throw InputError(schema.describe(part.column), " is categorical, but has edges");
  }
  if (std::ssize(part.edges) >= kMostStatisticLevels) {
    throw InputError("'edges' must have fewer than ", kMostStatisticLevels, " values");
  }
  if (std::ranges::any_of(part.edges, [](float edge) { return std::isnan(edge); }) ||
      !std::ranges::is_sorted(part.edges)) {
    throw InputError("'edges' must ascend");
  }
  return part;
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
    std::array<int32_t, kMostStatisticParts> levels{};
    for (size_t part = 0; part < lists.size(); ++part) {
      const int64_t level = lists[part][entry];
      if (level < -1 || level >= kMostStatisticLevels) {
        throw InputError("'levels' must be from -1 to ", kMostStatisticLevels - 1, ", not ", level);
      }
      levels[part] = static_cast<int32_t>(level);
    }
    keys[entry] = statistic_key(levels.data(), static_cast<int>(lists.size()));
    if (entry > 0 && keys[entry] <= keys[entry - 1]) {
      throw InputError("key ", entry, " does not come after the one before it");
    }
  }
  return keys;
}

StatisticTable read_statistic_table(const Document& document, const Schema& schema) {
  const Document::List& parts = document.list("parts");
  if (parts.empty() || parts.size() > kMostStatisticParts) {
    throw InputError("it must have 1 to ", kMostStatisticParts, " parts, not ", parts.size());
  }
  StatisticTable table{.names = document.texts("names"),
                       .keys = read_keys(parts),
                       .values = document.floats("values")};
  for (const Document& part : parts) {
    const int32_t column = table.parts.emplace_back(read_part(part, schema)).column;
    if (std::ranges::count(table.parts, column, &StatisticTable::Part::column) > 1) {
      throw InputError("it has ", schema.describe(column), " twice");
    }
  }
  if (table.names.empty()) throw InputError("'names' is empty");
  const size_t expected = (table.keys.size() + 1) * table.names.size();
  if (table.values.size() != expected) {
    throw InputError("'values' has ", table.values.size(), " values, not ", expected);
  }
  return table;
}

// Levels are kept part by part, since they are narrower than keys and fit JSON's numbers.
Document part_document(const StatisticTable& table, int part) {
  Document::Integers levels;
  levels.values.reserve(table.keys.size());
  for (const uint64_t key : table.keys) {
    levels.values.push_back(statistic_level(key, part, static_cast<int>(table.parts.size())));
  }
  levels.narrow();
  Document document;
  document["column"].value = int64_t{table.parts[part].column};
  document["edges"].value = table.parts[part].edges;
  document["levels"].value = std::move(levels);
  return document;
}

}  // namespace

std::vector<StatisticTable> read_statistic_tables(const Document::List& documents,
                                                  const Schema& schema) {
  std::vector<StatisticTable> tables;
  int64_t statistics = 0;
  for (const Document& document : documents) {
    poll_interrupt();
    try {
      tables.push_back(read_statistic_table(document, schema));
    } catch (const InputError& error) {
      throw InputError("table ", tables.size(), " of statistics: ", error.what());
    }
    statistics += std::ssize(tables.back().names);
    if (statistics > kMostStatistics) {
      throw InputError("its tables name more than ", kMostStatistics, " statistics");
    }
  }
  return tables;
}

Document::List statistic_documents(const std::vector<StatisticTable>& tables) {
  Document::List documents;
  for (const StatisticTable& table : tables) {
    poll_interrupt();
    Document::List parts;
    for (int part = 0; part < std::ssize(table.parts); ++part) {
      parts.push_back(part_document(table, part));
    }
    Document& document = documents.emplace_back();
    document["names"].value = list_of<std::string>(table.names);
    document["parts"].value = std::move(parts);
    document["values"].value = table.values;
  }
  return documents;
}

}  // namespace hornbeam
