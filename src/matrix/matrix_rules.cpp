#include "matrix/matrix_rules.h"

#include <algorithm>

#include "base/caller.h"
#include "predict/input_reader.h"

namespace hornbeam {

void check_matrix_follows(const InputRules& rules, const Schema& model,
                          const MatrixContent& content) {
  refuse_rounded_values(rules, model, "a DMatrix");
  if (!rules.rounded.empty()) {
    warn(
        "the model has float64 thresholds, but a DMatrix holds float32, so a float64 value next to "
        "a threshold may go the other way: pass the array or frame itself, as to inplace_predict");
  }
  const auto* binned = std::get_if<BinnedMatrix>(&content.rows);
  if (binned == nullptr) return;
  if (content.sparse && rules.absent_is_zero && rules.missing != 0.0F) {
    throw InputError(
        "the model reads the absent entries of sparse data as zeros, but a ",
        "QuantileDMatrix has binned them as missing: use a DMatrix or inplace_predict");
  }
  for (int32_t column = 0; rules.missing && column < content.schema.columns; ++column) {
    if (content.schema.is_categorical(column)) continue;
    if (!std::ranges::binary_search(binned->binning->edges_by_number(column), *rules.missing))
      continue;
    throw InputError("the model reads ", *rules.missing,
                     " as missing, but the QuantileDMatrix has binned it as a value of ",
                     content.schema.describe(column),
                     ": make the matrix with missing=", *rules.missing);
  }
}

}  // namespace hornbeam
