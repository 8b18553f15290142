#include "booster/model_columns.h"

#include <numeric>

#include "booster/explain_call.h"
#include "predict/explain/explainer.h"

namespace hornbeam {

Prediction values_for_model(Booster& booster, RowsToExplain rows, bool by_name,
                            const Environment& environment) {
  const std::unique_ptr<ExplainKernels> kernels =
      explain_kernels_for(rows, booster.params(), environment);
  Memory& memory = kernels->memory();
  const KnownSchema known = booster.explainer_for(memory)->known();
  InputRules rules = booster.input_reader().rules();
  rules.ranked.clear();  // the values say more than their ranks
  const HeldRows held(rows, memory, InputReader(std::move(rules), *known), by_name);
  const MatchedRows matched = held.matched_to(known);
  const int64_t count = matched.count();
  std::vector<int32_t> columns(known->columns);
  std::iota(columns.begin(), columns.end(), 0);
  const auto planes = uncounted([&] { return Buffer<float>(memory, count * known->columns); });
  if (count > 0) {
    RowReader(*kernels, matched, columns)
        .for_each_run({planes.data(), known->columns, 1}, count, [](int64_t, int64_t) {});
  }
  return {uncounted([&] { return planes.on(host_memory()); }), {count, known->columns}};
}

std::vector<int32_t> columns_with_dictionaries(Booster& booster) {
  std::vector<int32_t> columns;
  booster.inspect([&](const Model& model) {
    for (int32_t column = 0; column < std::ssize(model.schema.categories); ++column) {
      if (dictionary_of(model.schema, column) != nullptr) columns.push_back(column);
    }
  });
  return columns;
}

std::vector<std::optional<std::string>> category_texts(Booster& booster, int32_t column,
                                                       const std::vector<int32_t>& codes) {
  std::vector<std::optional<std::string>> texts(codes.size());
  booster.inspect([&](const Model& model) {
    const Categories& all = model.schema.categories.at(column);
    for (size_t at = 0; at < codes.size(); ++at) {
      if (codes[at] >= 0 && codes[at] < all.size()) texts[at] = text_at(all, codes[at]);
    }
  });
  return texts;
}

void require_column_names(Booster& booster, const Matrix& matrix) {
  const std::shared_ptr<const MatrixContent> content = matrix.content();
  if (!content->schema.names.empty() || content->fields.rows() == 0) return;
  if (content->by_column && content->schema.columns == 0) return;
  booster.inspect([](const Model& model) {
    if (model.schema.names.empty()) return;
    throw InputError(
        "data did not contain feature names, but the model finds its columns by name, ",
        "starting with '", model.schema.names.front(), "': make the matrix from a ",
        "data frame or give it feature_names; predict goes by position with ",
        "validate_features=False");
  });
}

}  // namespace hornbeam
