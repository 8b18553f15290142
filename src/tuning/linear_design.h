#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/page.h"
#include "model/input_rules.h"

namespace hornbeam {

// For each of the first columns, its rule if it holds ranks, or else null.
using RankedByColumn = std::span<const RankedColumn* const>;

// Binned rows as the inputs of a linear model. Each code of a column stands for one term: a value
// times one of the coefficients. A number has a coefficient, which its clipped and standardised
// value multiplies. A category has one of its own, and so have a column's missing values.
class LinearDesign {
 public:
  struct Term {
    int32_t coefficient;
    double value;
  };

  struct Column {
    int32_t index;            // in the binning; -1 for the intercept, which comes last
    std::vector<Term> terms;  // by code
  };

  // The matrix lies on the host. Leaves out constant columns, and those of many categories.
  LinearDesign(const BinnedMatrix& matrix, RankedByColumn ranked);

  // Without the one for missing values.
  static int32_t coefficients_for(const BinnedColumn& column);

  int32_t coefficients() const { return coefficients_; }
  const std::vector<Column>& columns() const { return columns_; }

  // One for each of columns().
  std::span<const uint16_t> codes_of(int64_t row) const {
    return std::span(codes_).subspan(row * columns_.size(), columns_.size());
  }

  // Their coefficients ascend.
  void terms_of(int64_t row, std::vector<Term>& terms) const {
    terms.resize(columns_.size());
    for (size_t at = 0; const uint16_t code : codes_of(row))
      terms[at] = columns_[at].terms[code], ++at;
  }

 private:
  void choose_terms(Column& column, const BinnedColumn& binned, std::span<const double> edges,
                    std::span<const int64_t> counts);

  std::vector<Column> columns_;
  std::vector<uint16_t> codes_;
  int32_t coefficients_ = 0;
};

}  // namespace hornbeam
