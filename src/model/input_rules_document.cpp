#include <functional>

#include "base/error.h"
#include "base/number_text.h"
#include "model/model_document.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

constexpr const char* kMissingAttribute = "hornbeam_missing";
constexpr const char* kAbsentAttribute = "hornbeam_absent";
constexpr const char* kEdgesAttribute = "hornbeam_edges";

// Each column is its number, a colon and its edges. Spaces lie between the columns.
std::string rounded_columns_text(const std::vector<RoundedColumn>& rounded) {
  std::string text;
  for (const RoundedColumn& each : rounded) {
    text += join_text(text.empty() ? "" : " ", std::to_string(each.column), ":",
                      doubles_text(each.edges));
  }
  return text;
}

std::vector<RoundedColumn> read_rounded_columns(std::string_view text, const Schema& schema) {
  std::vector<RoundedColumn> rounded;
  for (const std::string_view item : split_words(text)) {
    const size_t colon = item.find(':');
    const RoundedColumn next{parse_exactly<int32_t>(item.substr(0, colon)).value_or(-1),
                             parse_doubles(item.substr(colon + 1), kEdgesAttribute)};
    const int32_t least = rounded.empty() ? 0 : rounded.back().column + 1;
    if (colon == item.npos || next.column < least || next.column >= schema.columns ||
        !next.is_valid()) {
      throw InputError("'", kEdgesAttribute, "' must list ascending columns with ascending edges");
    }
    rounded.push_back(next);
  }
  return rounded;
}

RankedColumn read_ranked_column(const Document& document, const Schema& schema) {
  RankedColumn ranked{document.integer("column", 0, schema.columns - 1)};
  const bool keeps_hours = document.has("keeps_hours");
  if (!keeps_hours) ranked.edges = parse_doubles(document.text("edges"), "edges");
  if (schema.is_categorical(ranked.column)) {
    throw InputError(schema.describe(ranked.column), " is categorical, but is ranked");
  }
  if (ranked.keeps_hours() != keeps_hours || std::ssize(ranked.edges) >= kMostStatisticLevels ||
      std::ranges::adjacent_find(ranked.edges, std::greater_equal()) != ranked.edges.end()) {
    throw InputError(schema.describe(ranked.column), " must have 1 to ", kMostStatisticLevels - 1,
                     " ascending 'edges'");
  }
  return ranked;
}

}  // namespace

void write_input_attributes(const InputRules& rules, Document& attributes) {
  if (rules.missing) attributes[kMissingAttribute].value = shortest_text(*rules.missing);
  if (rules.absent_is_zero) attributes[kAbsentAttribute].value = std::string("0");
  if (!rules.rounded.empty())
    attributes[kEdgesAttribute].value = rounded_columns_text(rules.rounded);
}

void take_input_attributes(Model& model) {
  if (const auto marker = model.attributes.extract(kMissingAttribute)) {
    const std::vector<double> values = parse_doubles(marker.mapped(), kMissingAttribute);
    if (values.size() != 1) throw InputError("'", kMissingAttribute, "' must be one number");
    model.inputs.missing = static_cast<float>(values.front());
  }
  if (const auto absent = model.attributes.extract(kAbsentAttribute)) {
    if (absent.mapped() != "0") throw InputError("'", kAbsentAttribute, "' must be 0");
    model.inputs.absent_is_zero = true;
  }
  if (const auto edges = model.attributes.extract(kEdgesAttribute)) {
    model.inputs.rounded = read_rounded_columns(edges.mapped(), model.schema);
  }
}

// The edges are text, because the numbers of a model file are float32.
Document::List ranked_column_documents(const std::vector<RankedColumn>& ranked) {
  Document::List documents;
  for (const RankedColumn& each : ranked) {
    Document& document = documents.emplace_back();
    document["column"].value = int64_t{each.column};
    if (each.keeps_hours()) {
      document["keeps_hours"].value = int64_t{1};
    } else {
      document["edges"].value = doubles_text(each.edges);
    }
  }
  return documents;
}

std::vector<RankedColumn> read_ranked_columns(const Document::List& documents,
                                              const Schema& schema) {
  std::vector<RankedColumn> ranked;
  for (const Document& document : documents) {
    ranked.push_back(read_ranked_column(document, schema));
    if (ranked.size() > 1 && ranked.back().column <= ranked[ranked.size() - 2].column) {
      throw InputError("'ranked_columns' must ascend by column");
    }
  }
  return ranked;
}

}  // namespace hornbeam
