#pragma once

#include <span>
#include <vector>

#include "math/objective_traits.h"
#include "matrix/matrix_fields.h"

namespace hornbeam {

// The labels of some rows at their full precision, with what goes with them. Each list is empty or
// holds one whole column after another.
struct Labels {
  // The fields have been checked, as a matrix does.
  static Labels from(const FieldTables& fields, Scaling scaling);

  Labels of_rows(std::span<const int64_t> chosen) const;

  // Without weights. Both have the same columns.
  Labels followed_by(const Labels& more) const;

  std::span<const double> of_target(int32_t target) const {
    return std::span(values).subspan(target * rows, rows);
  }
  double weight(int64_t row) const { return weights.empty() ? 1 : weights[row]; }
  bool has_base_margins() const { return !base_margins.empty() || !subtracted.empty(); }

  int64_t rows = 0;
  int32_t targets = 0;
  std::vector<double> values;
  std::vector<double> weights;
  // Base margins in the label's own unit are subtracted from `values`. Others stay apart.
  std::vector<double> subtracted;
  std::vector<double> base_margins;
};

// Where the bulk of some values lies, whatever a few of them are.
struct MedianSpread {
  explicit MedianSpread(std::span<const double> values);

  double median = 0;
  double spread = 0;  // the median distance from it, of the values that are not at it
};

// A view of whole columns of `rows` values.
Table table_of_planes(std::span<const double> planes, int64_t rows);

// Fields for a matrix. Each list is empty or has whole columns of `rows` values.
MatrixFields fields_from(int64_t rows, std::span<const double> labels,
                         std::span<const double> weights, std::span<const double> base_margins);

}  // namespace hornbeam
