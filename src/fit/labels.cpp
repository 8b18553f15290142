#include "fit/labels.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/staging.h"
#include "predict/input_reader.h"

namespace hornbeam {
namespace {

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<double> one_for_each_row(const FieldTables& fields, const std::string& name,
                                     int64_t rows) {
  std::vector<double> values = exact_planes(fields, name);
  if (fields.contains(name) && std::ssize(values) != rows) {
    throw InputError(name, " has ", values.size(), " values, but there are ", rows, " rows");
  }
  if (const auto bad = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
      bad != values.end()) {
    throw InputError(name, " is missing in row ", bad - values.begin());
  }
  return values;
}

}  // namespace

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

Labels Labels::from(const FieldTables& fields, Scaling scaling) {
  const auto label = fields.find("label");
  if (label == fields.end()) throw InputError("choosing parameters needs labels");
  Labels labels{.rows = label->second->rows(),
                .targets = label->second->schema.columns,
                .values = exact_planes(fields, "label"),
                .weights = exact_planes(fields, "weight"),
                .base_margins = exact_planes(fields, "base_margin")};
  labels.groups = one_for_each_row(fields, "groups", labels.rows);
  labels.times = one_for_each_row(fields, "time", labels.rows);
  if (scaling == Scaling::kLocation && labels.base_margins.size() == labels.values.size()) {
    labels.subtracted = std::exchange(labels.base_margins, {});
    for (size_t i = 0; i < labels.values.size(); ++i) labels.values[i] -= labels.subtracted[i];
  }
  return labels;
}

Labels Labels::of_rows(std::span<const int64_t> chosen) const {
  const auto take = [&](const std::vector<double>& planes) {
    std::vector<double> taken;
    taken.reserve(planes.empty() ? 0 : chosen.size());
    for (int64_t first = 0; first < std::ssize(planes); first += rows) {
      for (const int64_t row : chosen) taken.push_back(planes[first + row]);
    }
    return taken;
  };
  return {std::ssize(chosen), targets,          take(values),
          take(weights),      take(subtracted), take(base_margins),
          take(upper_bounds), take(groups),     take(times),
          has_queries};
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
  Labels both{rows + more.rows,           targets,
              join(&Labels::values),      {},
              join(&Labels::subtracted),  join(&Labels::base_margins),
              join(&Labels::upper_bounds)};
  for (const Labels* part : {this, &more}) {
    for (int64_t row = 0; row < part->rows; ++row) {
      if (!weights.empty() || !more.weights.empty()) both.weights.push_back(part->weight(row));
      if (!has_queries) continue;
      const bool starts = row == 0 || part->groups[row] != part->groups[row - 1];
      both.groups.push_back((both.groups.empty() ? 0 : both.groups.back()) + (starts ? 1 : 0));
    }
  }
  both.has_queries = has_queries;
  return both;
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

MatrixFields fields_from(const Labels& labels) {
  FieldCollector collector(1);
  const auto add = [&](const std::string& name, std::span<const double> planes, int64_t length) {
    if (planes.empty()) return;
    const Table table = table_of_planes(planes, length);
    collector.add({{name, &table}}, labels.rows);
  };
  add("label", labels.values, labels.rows);
  add("base_margin", labels.base_margins, labels.rows);
  if (!labels.upper_bounds.empty()) {
    add("label_lower_bound", labels.values, labels.rows);
    add("label_upper_bound", labels.upper_bounds, labels.rows);
  }
  std::vector<double> sizes;
  std::vector<double> query_weights;
  for (int64_t row = 0; labels.has_queries && row < labels.rows; ++row) {
    if (row == 0 || labels.groups[row] != labels.groups[row - 1]) {
      sizes.push_back(0);
      if (!labels.weights.empty()) query_weights.push_back(labels.weights[row]);
    }
    ++sizes.back();
  }
  add("group", sizes, std::ssize(sizes));
  const std::vector<double>& weights = labels.has_queries ? query_weights : labels.weights;
  add("weight", weights, std::ssize(weights));
  return collector.replace_in(MatrixFields(labels.rows), 0);
}

}  // namespace hornbeam
