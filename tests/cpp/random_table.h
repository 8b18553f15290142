#pragma once

#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "data/table.h"

namespace hornbeam {

// Seeded row-major values, NaN where missing, with columns of many kinds.
struct RandomTable {
  int64_t rows;
  Schema schema;
  std::vector<float> values;

  // The first columns are, in turn: continuous, few-valued, half missing, mostly zero, 3
  // categories, 20 categories, 300 categories, constant, and empty. Those from `first_scarce` on
  // are 95% missing.
  RandomTable(int64_t rows, int32_t columns, uint64_t seed, int32_t first_scarce = INT32_MAX)
      : rows(rows), schema{columns}, values(rows * columns) {
    std::mt19937_64 random(seed);
    std::normal_distribution<float> normal;
    const auto below = [&](uint64_t limit) { return static_cast<float>(random() % limit); };
    for (int32_t column = 0; column < columns; ++column) {
      const int32_t kind = column < 9 ? column : column % 4;
      schema.types.emplace_back(kind >= 4 && kind <= 6 ? "c" : "float");
      for (int64_t row = 0; row < rows; ++row) {
        const float choices[] = {normal(random),
                                 below(7),
                                 below(2) == 0 ? NAN : normal(random),
                                 below(5) > 0 ? 0 : normal(random),
                                 below(3),
                                 below(10) == 0 ? NAN : below(20),
                                 below(300),
                                 1,
                                 NAN};
        at(row, column) = column >= first_scarce && below(20) > 0 ? NAN : choices[kind];
      }
    }
  }

  float& at(int64_t row, int32_t column) { return values[row * schema.columns + column]; }
  float at(int64_t row, int32_t column) const { return values[row * schema.columns + column]; }

  // Borrows the values.
  Table dense() const {
    const ArrayView first{values.data(), schema.columns * int64_t{sizeof(float)}};
    return {schema, {dense_batch(host_memory(), first, rows, schema.columns, sizeof(float), NAN)}};
  }

  Table sparse() const {
    const auto starts = std::make_shared<std::vector<int64_t>>(1);
    const auto columns = std::make_shared<std::vector<int32_t>>();
    const auto entries = std::make_shared<std::vector<float>>();
    for (int64_t row = 0; row < rows; ++row) {
      for (int32_t column = 0; column < schema.columns; ++column) {
        if (std::isnan(at(row, column))) continue;
        columns->push_back(column);
        entries->push_back(at(row, column));
      }
      starts->push_back(std::ssize(*entries));
    }
    const SparseView view{starts->data(), columns->data(), {{entries->data(), sizeof(float)}}};
    return {schema, {Batch{&host_memory(), rows, {}, view, {starts, columns, entries}}}};
  }
};

// The rows of a one-batch table between the first and last bound, as a batch between each two.
inline Table cut_at(const Table& table, const std::vector<int64_t>& bounds) {
  Table parts{table.schema};
  for (size_t i = 1; i < bounds.size(); ++i) {
    parts.batches.push_back(table.batches[0].slice(bounds[i - 1], bounds[i] - bounds[i - 1]));
  }
  return parts;
}

}  // namespace hornbeam
