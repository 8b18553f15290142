#include "tuning/ridge_fit.h"

#include <cmath>
#include <numeric>

#include "base/caller.h"
#include "base/orders.h"
#include "math/cholesky.h"
#include "predict/predictor.h"
#include "train/model_setup.h"

namespace hornbeam {
namespace {

using Terms = std::vector<LinearDesign::Term>;

constexpr int kMostPenalties = 9;
constexpr double kPenaltyFactor = 3;

// On the scale of a link, beyond which Newton's method is not to be trusted.
constexpr double kLongestStep = 2;

std::vector<float> first_margins(const Examples& examples, const Params& params) {
  const std::unique_ptr<Objective> objective = make_objective(params);
  Model model;
  apply_params(params, *objective, examples.fields.label_columns, model);
  std::vector<float> margins(examples.rows() * examples.outputs);
  start_margins(make_backend(Device(), 1)->arrays(), objective->to_margin(model.base_score),
                examples.fields, margins.data());
  return margins;
}

}  // namespace

RidgeFit::RidgeFit(const Examples& examples, const Params& params, double curvature,
                   const LinearDesign& design)
    : examples_(examples),
      params_(params),
      curvature_(curvature),
      start_(first_margins(examples, params)) {
  const std::vector<int64_t> rows = numbers_below(examples.rows());
  Solution solution{std::vector<double>(int64_t{examples.outputs} * design.coefficients()),
                    gradients_at(examples, params, start_, 1)};
  std::vector<float> last_margins;
  std::vector<GradientPair> last_gradients;
  double penalty =
      0.3 * static_cast<double>(lesser<int64_t>(examples.rows(), 1000)) * examples.mean_hessian;
  for (int number = 0; number < kMostPenalties; ++number, penalty /= kPenaltyFactor) {
    const Inverses inverses = invert_hessians(design, rows, solution, penalty);
    improve(design, rows, inverses, penalty, 4, solution);
    std::vector<float> margins = left_out_margins(design, inverses, solution);
    std::vector<GradientPair> gradients = gradients_at(examples, params, margins, 1);
    // The change of the loss, by the trapezoid rule.
    double change = 0;
    for (size_t at = 0; at < last_margins.size(); ++at) {
      change += (double{gradients[at].gradient} + last_gradients[at].gradient) *
                (double{margins[at]} - last_margins[at]);
    }
    if (number > 0 && !(change < 0)) break;
    penalty_ = penalty;
    whole_ = solution;
    last_margins = std::move(margins);
    last_gradients = std::move(gradients);
  }
}

// It starts from nothing, since a coefficient that these rows say little about would otherwise keep
// what the held-out labels taught it.
RidgeFit::Solution RidgeFit::on_rows(const LinearDesign& design,
                                     std::span<const int64_t> rows) const {
  constexpr int kMostHessians = 4;
  Solution solution{std::vector<double>(whole_.coefficients.size()),
                    gradients_at(examples_, params_, start_, 1)};
  const int hessians = params_.traits().scaling == Scaling::kLocation ? 1 : kMostHessians;
  for (int number = 0; number < hessians; ++number)
    improve(design, rows, invert_hessians(design, rows, solution, penalty_), penalty_, 4, solution);
  return solution;
}

std::vector<float> RidgeFit::margins_of(const LinearDesign& design,
                                        std::span<const double> coefficients) const {
  std::vector<float> margins = start_;
  Terms terms;
  for (int64_t row = 0; row < examples_.rows(); ++row) {
    design.terms_of(row, terms);
    for (int64_t output = 0; output < examples_.outputs; ++output) {
      const double* own = &coefficients[output * design.coefficients()];
      double sum = 0;
      for (const auto [coefficient, value] : terms) sum += own[coefficient] * value;
      margins[output * examples_.rows() + row] += static_cast<float>(sum);
    }
  }
  return margins;
}

RidgeFit::Inverses RidgeFit::invert_hessians(const LinearDesign& design,
                                             std::span<const int64_t> rows,
                                             const Solution& solution, double penalty) const {
  const size_t size = design.coefficients();
  Inverses inverses;
  Terms terms;
  for (int64_t output = 0; output < examples_.outputs; ++output) {
    poll_interrupt();
    std::vector<double> hessian(size * size);
    for (const int64_t row : rows) {
      const double weight =
          greater(solution.gradients[output * examples_.rows() + row].hessian, 0.0F);
      design.terms_of(row, terms);
      for (size_t i = 0; i < terms.size(); ++i) {
        double* line = &hessian[terms[i].coefficient * size];
        const double factor = weight * terms[i].value;
        for (size_t j = 0; j <= i; ++j) line[terms[j].coefficient] += factor * terms[j].value;
      }
    }
    for (size_t at = 0; at < size; ++at) hessian[at * size + at] += penalty;
    inverses.push_back(inverse_of(std::move(hessian), size));
  }
  return inverses;
}

void RidgeFit::improve(const LinearDesign& design, std::span<const int64_t> rows,
                       const Inverses& inverses, double penalty, int steps,
                       Solution& solution) const {
  const size_t size = design.coefficients();
  const bool has_link = params_.traits().scaling != Scaling::kLocation;
  std::vector<float> before = margins_of(design, solution.coefficients);
  Terms terms;
  double first_fall = 0;
  for (int step = 0; step < steps; ++step) {
    poll_interrupt();
    std::vector<double> slopes = solution.coefficients;
    for (double& slope : slopes) slope *= penalty;
    for (const int64_t row : rows) {
      design.terms_of(row, terms);
      for (int64_t output = 0; output < examples_.outputs; ++output) {
        const double gradient = solution.gradients[output * examples_.rows() + row].gradient;
        for (const auto [coefficient, value] : terms)
          slopes[output * size + coefficient] += gradient * value;
      }
    }
    std::vector<double> moved = solution.coefficients;
    double fall = 0;
    for (size_t at = 0; at < moved.size(); ++at) {
      const double* line = &inverses[at / size][at % size * size];
      const double move = std::inner_product(line, line + size, &slopes[at / size * size], 0.0);
      moved[at] -= move;
      fall += move * slopes[at];
    }
    first_fall = greater(first_fall, fall);
    if (!(fall > 1e-3 * first_fall)) return;
    std::vector<float> margins = margins_of(design, moved);
    double longest = 0;
    for (size_t at = 0; has_link && at < margins.size(); ++at)
      longest = greater<double>(longest, std::abs(margins[at] - before[at]));
    if (longest > kLongestStep) {
      for (size_t at = 0; at < moved.size(); ++at)
        moved[at] = solution.coefficients[at] +
                    (moved[at] - solution.coefficients[at]) * kLongestStep / longest;
      margins = margins_of(design, moved);
    }
    solution = {std::move(moved), gradients_at(examples_, params_, margins, 1)};
    before = std::move(margins);
  }
}

// A row's leverage tells how far the fit would move away from it, if it were left out.
std::vector<float> RidgeFit::left_out_margins(const LinearDesign& design, const Inverses& inverses,
                                              const Solution& solution) const {
  constexpr double kMostLeverage = 0.9;
  const size_t size = design.coefficients();
  std::vector<float> margins = margins_of(design, solution.coefficients);
  Terms terms;
  for (int64_t row = 0; row < examples_.rows(); ++row) {
    design.terms_of(row, terms);
    for (int64_t output = 0; output < examples_.outputs; ++output) {
      double reach = 0;
      for (size_t i = 0; i < terms.size(); ++i) {
        const double* line = &inverses[output][terms[i].coefficient * size];
        double sum = line[terms[i].coefficient] * terms[i].value / 2;
        for (size_t j = 0; j < i; ++j) sum += line[terms[j].coefficient] * terms[j].value;
        reach += 2 * sum * terms[i].value;
      }
      const int64_t at = output * examples_.rows() + row;
      const auto [gradient, hessian] = solution.gradients[at];
      const double move =
          curvature_ * reach * gradient / (1 - lesser(reach * hessian, kMostLeverage));
      margins[at] += static_cast<float>(
          params_.traits().link == Link::kLog ? clamped(move, -kLongestStep, kLongestStep) : move);
    }
  }
  return margins;
}

}  // namespace hornbeam
