#include "predict/word_columns.h"

#include "base/caller.h"
#include "model/category_index.h"

namespace hornbeam {

WordColumns::WordColumns(const Model& model, const ColumnsInUse& in_use) {
  const TreeColumns origins(model);
  const Derivation* latest = nullptr;
  for (const int32_t column : in_use.derived) {
    const auto [derivation, feature] = origins.origin_of(column);
    const auto* table = std::get_if<WordTable>(&derivation->rule);
    if (table == nullptr) continue;
    const int32_t source = derivation->sources.front();
    if (derivation != latest) sources_.push_back({source, model.schema.describe(source), *table});
    latest = derivation;
    sources_.back().features.push_back(feature);
    sources_.back().tree_columns.push_back(column);
  }
}

std::vector<int32_t> word_values(const WordTable& table, std::span<const int32_t> features,
                                 const Categories& texts) {
  const int64_t count = texts.size();
  std::vector<int32_t> values(features.size() * count);
  for (int64_t code = 0; code < count; ++code) {
    if (code % 4096 == 0) poll_interrupt();
    const WordTable::Text text = table.read(text_at(texts, code));
    for (int64_t index = code; const int32_t feature : features) {
      values[index] = table.value_of(text, feature);
      index += count;
    }
  }
  return values;
}

}  // namespace hornbeam
