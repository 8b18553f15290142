#include "fit/labels.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/staging.h"
#include "predict/input_reader.h"

namespace hornbeam {
namespace {

std::vector<double> exact_planes(const FieldTables& fields, const std::string& name) {
  const auto found = fields.find(name);
  if (found == fields.end()) return {};
  const Table& table = *found->second;
  const int64_t rows = table.rows();
  std::vector<double> planes(rows * table.schema.columns);
  int64_t first = 0;
  for (const Batch& given : table.batches) {
    const Batch batch = batch_on(host_memory(), given);
    for (int32_t column = 0; column < table.schema.columns; ++column) {
      for (int64_t row = 0; row < batch.rows; ++row) {
        planes[column * rows + first + row] = exact_value(batch.columns[column], row);
      }
    }
    first += batch.rows;
  }
  return planes;
}

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

Labels Labels::from(const FieldTables& fields, Scaling scaling) {
  const auto label = fields.find("label");
  if (label == fields.end()) throw InputError("choosing parameters needs labels");
  Labels labels{.rows = label->second->rows(),
                .targets = label->second->schema.columns,
                .values = exact_planes(fields, "label"),
                .weights = exact_planes(fields, "weight"),
                .base_margins = exact_planes(fields, "base_margin")};
  if (scaling == Scaling::kLocation && labels.base_margins.size() == labels.values.size()) {
    labels.subtracted = std::exchange(labels.base_margins, {});
    for (size_t i = 0; i < labels.values.size(); ++i) labels.values[i] -= labels.subtracted[i];
  }
  return labels;
}

Labels Labels::of_rows(std::span<const int64_t> chosen) const {
  const auto take = [&](const std::vector<double>& planes) {
    std::vector<double> taken;
    for (int64_t first = 0; first < std::ssize(planes); first += rows) {
      for (const int64_t row : chosen) taken.push_back(planes[first + row]);
    }
    return taken;
  };
  return {std::ssize(chosen), targets,          take(values),
          take(weights),      take(subtracted), take(base_margins)};
}

Labels Labels::followed_by(const Labels& more) const {
  const auto join = [&](std::vector<double> Labels::* planes) {
    if (std::ssize(this->*planes) / rows != std::ssize(more.*planes) / more.rows) {
      throw InputError(
          "an evaluation set's base_margin has other columns than the training data's");
    }
    std::vector<double> joined;
    for (int64_t plane = 0; plane < std::ssize(this->*planes) / rows; ++plane) {
      for (const Labels* part : {this, &more}) {
        const auto first = (part->*planes).begin() + plane * part->rows;
        joined.insert(joined.end(), first, first + part->rows);
      }
    }
    return joined;
  };
  return {rows + more.rows,           targets, join(&Labels::values), {}, join(&Labels::subtracted),
          join(&Labels::base_margins)};
}

MedianSpread::MedianSpread(std::span<const double> values)
    : median(median_of({values.begin(), values.end()})) {
  std::vector<double> distances;
  for (const double value : values) {
    if (value != median) distances.push_back(std::abs(value - median));
  }
  spread = median_of(std::move(distances));
}

Table table_of_planes(std::span<const double> planes, int64_t rows) {
  const auto columns = static_cast<int32_t>(std::ssize(planes) / rows);
  return {{columns},
          {dense_batch(host_memory(), {planes.data(), sizeof(double), ValueType::kFloat64}, rows,
                       columns, rows * int64_t{sizeof(double)}, missing_value())}};
}

MatrixFields fields_from(int64_t rows, std::span<const double> labels,
                         std::span<const double> weights, std::span<const double> base_margins) {
  FieldCollector collector(1);
  const auto add = [&](const std::string& name, std::span<const double> planes) {
    if (planes.empty()) return;
    const Table table = table_of_planes(planes, rows);
    collector.add({{name, &table}}, rows);
  };
  add("label", labels);
  add("weight", weights);
  add("base_margin", base_margins);
  return collector.replace_in(MatrixFields(rows), 0);
}

}  // namespace hornbeam
