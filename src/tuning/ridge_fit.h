#pragma once

#include "tuning/examples.h"
#include "tuning/linear_design.h"

namespace hornbeam {

// A linear model for each output, with a penalty on its squared coefficients, for any objective
// whose rows have losses of their own. Borrows its arguments.
class RidgeFit {
 public:
  // Fits all the examples. It lowers the penalty for as long as that improves an estimate of the
  // leave-one-out loss (Rad and Maleki, 2020). `curvature` is as in DefaultParams.
  RidgeFit(const Examples& examples, const Params& params, double curvature,
           const LinearDesign& design);

  struct Solution {
    std::vector<double> coefficients;     // of each output in turn
    std::vector<GradientPair> gradients;  // that they leave: a plane for each output
  };

  const Solution& whole() const { return whole_; }

  // With the same penalty, on only these rows of a design that has the same columns.
  Solution on_rows(const LinearDesign& design, std::span<const int64_t> rows) const;

 private:
  using Inverses = std::vector<std::vector<double>>;  // of each output's hessian

  std::vector<float> margins_of(const LinearDesign& design,
                                std::span<const double> coefficients) const;
  Inverses invert_hessians(const LinearDesign& design, std::span<const int64_t> rows,
                           const Solution& solution, double penalty) const;
  void improve(const LinearDesign& design, std::span<const int64_t> rows, const Inverses& inverses,
               double penalty, int steps, Solution& solution) const;
  std::vector<float> left_out_margins(const LinearDesign& design, const Inverses& inverses,
                                      const Solution& solution) const;

  const Examples& examples_;
  const Params& params_;
  double curvature_;
  std::vector<float> start_;  // the margins before any tree
  double penalty_ = 0;
  Solution whole_;
};

}  // namespace hornbeam
