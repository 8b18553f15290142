#pragma once

#include <optional>
#include <span>
#include <variant>

#include "data/row_fields.h"
#include "ingest/copy.h"
#include "model/model.h"
#include "model/schema_match.h"
#include "predict/predictor.h"

// What takes a Model, and rows with a schema of their own, to the calls in predictor.h.
namespace hornbeam {

inline Rows borrow(const StoredRows& rows) {
  return std::visit([](const auto& stored) { return Rows(&stored); }, rows);
}

// Empty where the two sides agree, which spares copying the trees.
using Translation = std::optional<SchemaMatch>;

Translation translation_of(SchemaMatch match);

// The model's trees with these numbers, or all from `first` on, reading the data's columns.
PackedForest pack_trees(Memory& memory, const Model& model, const Translation& to_data,
                        std::span<const int32_t> numbers);
PackedForest pack_trees(Memory& memory, const Model& model, const Translation& to_data,
                        int32_t first = 0);

// Throws an InputError unless there is a column for each output.
void check_base_margin_columns(int32_t columns, int64_t outputs);

// Sets `margins`, a plane per output, to the rows' base margins or else to the intercept.
void start_margins(Arrays& arrays, std::span<const float> intercept, const RowFields& fields,
                   float* margins);

}  // namespace hornbeam
