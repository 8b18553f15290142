#pragma once

#include <span>
#include <vector>

#include "math/objective_traits.h"
#include "matrix/matrix_fields.h"

namespace hornbeam {

// The labels of some rows at their full precision, with what goes with them. Each list is empty or
// holds one whole column after another.
struct Labels {
  // A matrix has checked the label, the weights and the base margins. Beside a matrix's fields
  // there may be "groups" and "time", with a number for each row.
  static Labels from(const FieldTables& fields, Scaling scaling);

  Labels of_rows(std::span<const int64_t> chosen) const;

  // Both have the same columns. The result has no groups or times, but keeps its queries apart.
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
  std::vector<double> upper_bounds;  // of survival times, whose lower bounds are the values
  std::vector<double> groups;        // rows with the same one are held out together
  std::vector<double> times;
  bool has_queries = false;  // which are the groups; each one's rows then follow each other
};

// A field's columns in turn, or nothing if it is absent.
std::vector<double> exact_planes(const FieldTables& fields, const std::string& name);

// Where the bulk of some values lies, whatever a few of them are.
struct MedianSpread {
  explicit MedianSpread(std::span<const double> values);

  double median = 0;
  double spread = 0;  // the median distance from it, of the values that are not at it
};

// A view of whole columns of `rows` values.
Table table_of_planes(std::span<const double> planes, int64_t rows);

// Fields for a matrix. A query has the weight of its first row.
MatrixFields fields_from(const Labels& labels);

}  // namespace hornbeam
