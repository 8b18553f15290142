#include <algorithm>
#include <cmath>
#include <functional>

#include "base/caller.h"
#include "base/error.h"
#include "model/combined_columns.h"
#include "model/model_document.h"
#include "params/params.h"

namespace hornbeam {
namespace {

constexpr int64_t kMostDerivedColumns = 1 << 24;

WordTable read_word_table(const Document& document) {
  WordTable table{document.texts("words"), document.integer("scores", 0, kMostOutputs),
                  document.floats("weights")};
  if (std::ranges::adjacent_find(table.words, std::greater_equal()) != table.words.end()) {
    throw InputError("'words' must ascend");
  }
  if (table.weights.size() != table.words.size() * table.scores) {
    throw InputError("'weights' must have a value for each word and score");
  }
  for (const int64_t word : document.integers("flagged")) {
    if (word < 0 || word >= std::ssize(table.words)) throw InputError("there is no word ", word);
    table.flagged.push_back(static_cast<int32_t>(word));
  }
  return table;
}

Derivation read_combination(const Document& document, bool is_ratio, const Schema& schema) {
  std::vector<int32_t> sources;
  for (const int64_t column : document.integers("columns")) {
    if (column < 0 || column >= schema.columns) throw InputError("there is no column ", column);
    sources.push_back(static_cast<int32_t>(column));
  }
  check_combined_columns(sources, is_ratio ? 2 : kMostSources, schema);
  const std::vector<float> weights = is_ratio ? std::vector<float>() : document.floats("weights");
  if (!is_ratio && weights.size() != sources.size())
    throw InputError("'weights' must have a value for each of 'columns'");
  Combination rule{static_cast<int32_t>(weights.size())};
  std::ranges::copy(weights, rule.weights);
  return combination_of(std::move(sources), rule);
}

Document combination_document(const Combination& rule, std::span<const int32_t> sources) {
  Document document;
  document["kind"].value = std::string(rule.is_ratio() ? "ratio" : "sum");
  document["columns"].value = Document::Integers{{sources.begin(), sources.end()}, 'l'};
  if (!rule.is_ratio())
    document["weights"].value = std::vector(rule.weights, rule.weights + rule.terms);
  return document;
}

// Target statistics came first, and do not name their kind.
Derivation read_derivation(const Document& document, const Schema& schema) {
  if (!document.has("kind")) return read_statistic_table(document, schema);
  const std::string& kind = document.text("kind");
  if (kind == "sum" || kind == "ratio") return read_combination(document, kind == "ratio", schema);
  const bool has_words = kind == "words";
  if (!has_words && kind != "calendar") throw InputError("its kind '", kind, "' is unknown");
  const int32_t source = document.integer("column", 0, schema.columns - 1);
  if (schema.is_categorical(source) != has_words) {
    throw InputError(schema.describe(source), " must be ", has_words ? "categorical" : "numeric");
  }
  Derivation derivation{{source}, document.texts("names"), CalendarParts()};
  const int32_t width = has_words
                            ? derivation.rule.emplace<WordTable>(read_word_table(document)).width()
                            : kCalendarParts;
  if (derivation.width() != width) throw InputError("'names' must have ", width, " entries");
  return derivation;
}

Document derivation_document(const Derivation& derivation) {
  if (const auto* table = std::get_if<StatisticTable>(&derivation.rule))
    return statistic_document(*table, derivation.sources);
  if (const auto* rule = std::get_if<Combination>(&derivation.rule))
    return combination_document(*rule, derivation.sources);
  const auto* words = std::get_if<WordTable>(&derivation.rule);
  Document document;
  document["kind"].value = std::string(words != nullptr ? "words" : "calendar");
  document["column"].value = int64_t{derivation.sources.front()};
  if (words == nullptr) return document;
  document["words"].value = list_of<std::string>(words->words);
  document["scores"].value = int64_t{words->scores};
  document["weights"].value = words->weights;
  document["flagged"].value = list_of<int64_t>(words->flagged);
  return document;
}

}  // namespace

std::vector<Derivation> read_derivations(const Document::List& documents, const Schema& schema) {
  std::vector<Derivation> derivations;
  int64_t columns = 0;
  for (const Document& document : documents) {
    poll_interrupt();
    try {
      derivations.push_back(read_derivation(document, schema));
    } catch (const InputError& error) {
      throw InputError("table ", derivations.size(), " of statistics: ", error.what());
    }
    columns += derivations.back().width();
    if (columns > kMostDerivedColumns) {
      throw InputError("its tables name more than ", kMostDerivedColumns, " statistics");
    }
  }
  return derivations;
}

Document::List derivation_documents(const std::vector<Derivation>& derivations) {
  Document::List documents;
  for (const Derivation& derivation : derivations) {
    poll_interrupt();
    documents.emplace_back(derivation_document(derivation))["names"].value =
        list_of<std::string>(derivation.names);
  }
  return documents;
}

}  // namespace hornbeam
