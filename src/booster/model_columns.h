#pragma once

#include "booster/explain.h"

// What a caller needs to know in order to bring data to a model.
namespace hornbeam {

// The rows as the model reads them, shaped (rows, its columns), on the host: categories as its
// codes, and NaN for missing values and unknown categories.
Prediction values_for_model(Booster& booster, RowsToExplain rows, bool by_name,
                            const Environment& environment);

// The model's columns whose categories it knows by value, ascending.
std::vector<int32_t> columns_with_dictionaries(Booster& booster);

// The categories of a column that have these codes, as text; nothing where none has the code.
std::vector<std::optional<std::string>> category_texts(Booster& booster, int32_t column,
                                                       const std::vector<int32_t>& codes);

// Throws an InputError if the model's columns have names and those of a matrix with rows have none.
void require_column_names(Booster& booster, const Matrix& matrix);

}  // namespace hornbeam
