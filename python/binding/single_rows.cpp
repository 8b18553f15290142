// Shortcuts for one row, which skip building a table. Each returns None for a row or a model that
// it does not cover, and a table then gives the result or the error.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "booster/booster.h"
#include "borrowed_array.h"
#include "engine.h"
#include "ingest/conform.h"
#include "ingest/record.h"
#include "native_call.h"
#include "results.h"

namespace nb = nanobind;

namespace hornbeam {
namespace {

using Row = std::optional<std::vector<float>>;

// row_for(scorer) gives the values of the model's columns.
template <class RowFor>
nb::object predict_one(Booster& booster, float missing, const PredictOptions& options,
                       const RowFor& row_for) {
  std::optional<Prediction> result = without_gil([&]() -> std::optional<Prediction> {
    const std::shared_ptr<const Scorer> scorer = booster.row_scorer();
    const InputRules& rules = scorer->inputs().rules();
    const bool has_other_marker = rules.missing && !is_missing(missing) && missing != rules.missing;
    if (scorer->has_offsets() || scorer->reads_words() || !rules.ranked.empty() || has_other_marker)
      return std::nullopt;
    const Row row = row_for(*scorer);
    if (!row) return std::nullopt;
    Prediction prediction{Buffer<float>(host_memory(), greater(scorer->outputs(), 2))};
    const std::span<float> out(prediction.values.data(), prediction.values.size());
    prediction.shape = shape_of(1, scorer->predict_row(*row, options, out), options.strict_shape);
    return prediction;
  });
  return result ? to_array(std::move(*result)) : nb::none();
}

// `data` has one row, on the host.
nb::object predict_row(Booster& booster, nb::handle data, float missing,
                       const PredictOptions& options) {
  const BorrowedArray array = borrow_array(data);
  const ColumnView across{
      .values = {array.first_column.data, array.column_stride, array.first_column.type},
      .missing = missing};
  return predict_one(booster, missing, options, [&](const Scorer& scorer) -> Row {
    const bool is_exact = across.values.type == ValueType::kFloat32;
    if (!is_exact && !scorer.inputs().rules().rounded.empty()) return std::nullopt;
    return coded_row(across, array.columns, scorer.known());
  });
}

RecordCell cell_of(nb::handle value) {
  if (value.is_none()) return {missing_value()};
  if (std::string text; nb::isinstance<nb::str>(value) && nb::try_cast(value, text))
    return {std::move(text)};
  if (nb::isinstance<nb::float_>(value)) return {nb::cast<double>(value)};
  if (int64_t whole = 0; PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, whole))
    return {whole};
  const nb::str type = nb::type_name(value.type());
  const std::string_view name = type.c_str();  // NumPy's scalars that are none of the above
  if (float number = 0;
      (name == "float32" || name.starts_with("bool")) && nb::try_cast(value, number))
    return {number};
  return {};
}

// `categorical` has the positions of the cells that come from categorical columns.
nb::object predict_record(Booster& booster, std::vector<std::string> names, const nb::list& values,
                          const std::vector<size_t>& categorical, float missing,
                          const PredictOptions& options) {
  Record record{std::move(names)};
  record.cells.reserve(values.size());
  for (const nb::handle value : values) record.cells.push_back(cell_of(value));
  for (const size_t position : categorical) record.cells.at(position).is_category = true;
  return predict_one(booster, missing, options, [&](const Scorer& scorer) -> Row {
    // For a model of one column, a series may be that column.
    if (!scorer.inputs().rules().rounded.empty() || scorer.known()->columns == 1)
      return std::nullopt;
    const bool is_own_marker = missing == scorer.inputs().rules().missing;  // see prediction_table
    return coded_row(record, is_own_marker ? missing_value() : missing, scorer.known());
  });
}

}  // namespace

void bind_single_rows(nb::module_& module) {
  module.def("predict_row", &predict_row);
  module.def("predict_record", &predict_record);
}

}  // namespace hornbeam
