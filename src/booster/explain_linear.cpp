#include "booster/explain_call.h"
#include "booster/model_columns.h"

namespace hornbeam {
namespace {

// Shaped (rows, columns), with 0 for a missing value.
Prediction values_of(Booster& booster, RowsToExplain rows, bool by_name,
                     const Environment& environment) {
  if (const auto* matrix = std::get_if<Matrix*>(&rows))
    values_for_linear_model(borrow((*matrix)->content()->rows));
  Prediction read = values_for_model(booster, rows, by_name, environment);
  for (float& value : std::span(read.values.data(), read.values.size()))
    value = is_missing(value) ? 0 : as_feature(value);
  return read;
}

std::vector<double> column_means(const Prediction& values) {
  const int64_t rows = values.shape[0];
  if (rows == 0) throw InputError("the background has no rows");
  std::vector<double> means(values.shape[1]);
  for (int64_t at = 0; at < rows * values.shape[1]; ++at)
    means[at % values.shape[1]] += values.values.data()[at];
  for (double& mean : means) mean /= static_cast<double>(rows);
  return means;
}

}  // namespace

// A column contributes its weight times its distance from the background's mean, or from 0. No two
// columns interact.
Prediction explain_linear(Booster& booster, RowsToExplain rows,
                          std::optional<RowsToExplain> background, const ExplainOptions& options,
                          const Environment& environment) {
  const std::shared_ptr<const ModelInfo> info = booster.info();
  const int64_t columns = info->schema.columns;
  const int64_t outputs = info->outputs;
  const Prediction values = values_of(booster, rows, options.by_name, environment);
  const std::vector<double> means =
      background ? column_means(values_of(booster, *background, options.by_name, environment))
                 : std::vector<double>(columns);
  const auto weight = [&](int64_t column, int64_t output) -> double {
    return info->linear_weights[column * outputs + output];
  };

  // The margins of a row of zeros. This checks the range of rounds too.
  std::vector<float> biases(outputs);
  booster.predict_row(std::vector<float>(columns),
                      {Predicted::kMargins, options.first_round, options.end_round}, biases);
  std::vector<float> base_margins;
  if (const auto* matrix = std::get_if<Matrix*>(&rows)) {
    const FloatField base = (*matrix)->content()->fields.floats("base_margin");
    if (!base.planes.empty()) check_base_margin_columns(base.columns, outputs);
    base_margins = base.planes.to_host();
  }

  const int64_t count = values.shape[0];
  const int64_t step = options.interactions ? columns + 2 : 1;
  const int64_t width = columns * step + 1;
  const BudgetScope no_budget(nullptr);
  const auto result = Buffer<float>::zeros(host_memory(), count * outputs * width);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t output = 0; output < outputs; ++output) {
      float* out = result.data() + (row * outputs + output) * width;
      double bias = base_margins.empty()
                        ? biases[output]
                        : base_margins[output * count + row] + weight(columns, output);
      for (int64_t column = 0; column < columns; ++column) {
        const double distance = values.values.data()[row * columns + column] - means[column];
        out[column * step] = static_cast<float>(weight(column, output) * distance);
        bias += weight(column, output) * means[column];
      }
      out[width - 1] = static_cast<float>(bias);
    }
  }
  return {result.on(home_of(rows)),
          explanation_shape(count, info->outputs, info->schema.columns, options)};
}

}  // namespace hornbeam
