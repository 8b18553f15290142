#include "tuning/linear_start.h"

#include <cmath>

#include "base/orders.h"
#include "train/model_setup.h"
#include "tuning/ridge_fit.h"

namespace hornbeam {
namespace {

// Of a step, as a share of the noise that the model leaves.
constexpr double kStepHeight = 0.12;

const BinnedMatrix& pages_of(const FoldMatrices& fold) {
  return std::get<BinnedMatrix>(fold.whole->content()->rows);
}

// How far apart a column's values may be within one step. All folds and outputs use the same, so
// that their staircases have the same splits and can be added up.
std::vector<double> step_widths(const RidgeFit::Solution& solution, int32_t coefficients) {
  double gradients = 0;
  double hessians = 0;
  for (const auto [gradient, hessian] : solution.gradients) {
    gradients += double{gradient} * gradient;
    hessians += double{hessian} * hessian;
  }
  const double height = kStepHeight * std::sqrt(gradients / greater(hessians, 1e-300));
  std::vector<double> widths(coefficients, 1);
  for (size_t at = 0; at < solution.coefficients.size(); ++at) {
    double& width = widths[at % coefficients];
    const double slope = std::abs(solution.coefficients[at]);
    if (slope * width > height) width = height / slope;
  }
  return widths;
}

// One column's terms for one output, as a balanced tree.
class Staircase {
 public:
  // `covers` has the sum of hessians for each code. Gains are multiplied by `gain_factor`.
  Staircase(const LinearDesign::Column& column, const Binning& binning, const double* coefficients,
            std::span<const double> covers, double width, double gain_factor)
      : binned_(binning.columns[column.index]),
        edges_(&binning.edges[binned_.first_cell]),
        gain_factor_(gain_factor) {
    const std::vector<LinearDesign::Term>& terms = column.terms;
    // A fold must be flat beyond its own rows, as the final model will be beyond all of them.
    int32_t lowest = 1;
    int32_t highest = binned_.bins;
    while (!binned_.categorical && lowest < highest && !(covers[lowest] > 0)) ++lowest;
    while (!binned_.categorical && lowest < highest && !(covers[highest] > 0)) --highest;
    for (int32_t code = terms[0].value != 0 ? 0 : 1; code <= binned_.bins; ++code) {
      const bool goes_on = code > 1 && !binned_.categorical &&
                           terms[code].value - terms[steps_.back().code].value <= width;
      if (!goes_on) steps_.push_back({code});
      // A trace of cover gives a value to a step that no row of the fold is on.
      const double cover = greater(covers[code], 0.0) + 1e-30;
      steps_.back().cover += cover;
      const LinearDesign::Term term = terms[code == 0 ? 0 : clamped(code, lowest, highest)];
      steps_.back().sum += cover * coefficients[term.coefficient] * term.value;
      if (code > 0 && !binned_.categorical && terms[code].value <= 0) usual_ = steps_.size() - 1;
    }
    if (steps_.front().code == 0) usual_ = 0;
    tree_.nodes.resize(1);
    fill(0, 0, steps_.size());
    tree_.base_weights = tree_.leaf_values;
  }

  Tree take() { return std::move(tree_); }

 private:
  struct Step {
    int32_t code;  // the first
    double cover = 0;
    double sum = 0;  // of the values times their covers
  };

  // Makes `node` the root of these steps, and returns them as one.
  Step fill(size_t node, size_t first, size_t end) {  // NOLINT(misc-no-recursion): at most 17 deep
    tree_.leaf_values.resize(tree_.nodes.size());
    if (end - first == 1) {
      tree_.nodes[node].cover = static_cast<float>(steps_[first].cover);
      tree_.leaf_values[node] = static_cast<float>(steps_[first].sum / steps_[first].cover);
      return steps_[first];
    }
    const size_t middle = steps_[first].code == 0 ? first + 1 : (first + end) / 2;
    const auto left = static_cast<int32_t>(tree_.nodes.size());
    tree_.nodes[node] = split_before(middle, end, left);
    tree_.nodes.resize(left + 2);
    const Step low = fill(left, first, middle);
    const Step high = fill(left + 1, middle, end);
    const Step both{low.code, low.cover + high.cover, low.sum + high.sum};
    const double gap = low.sum / low.cover - high.sum / high.cover;
    tree_.nodes[node].cover = static_cast<float>(both.cover);
    tree_.nodes[node].gain = static_cast<float>(lesser<double>(
        gain_factor_ * gap * gap * low.cover * high.cover / both.cover, kLargestFloat));
    return both;
  }

  TreeNode split_before(size_t middle, size_t end, int32_t left) {
    TreeNode split{left, left + 1, binned_.number, 0, usual_ < middle, binned_.categorical};
    if (!binned_.categorical) {
      split.threshold = steps_[middle].code == 1 ? -kLargestFloat : edges_[steps_[middle].code];
      return split;
    }
    split.first_category = static_cast<uint32_t>(tree_.categories.size());
    split.category_count = static_cast<uint32_t>(end - middle);
    for (size_t step = middle; step < end; ++step)
      tree_.categories.push_back(steps_[step].code - 1);
    return split;
  }

  const BinnedColumn& binned_;
  const float* edges_;
  double gain_factor_;
  std::vector<Step> steps_;
  size_t usual_ = 0;  // the step of a missing value
  Tree tree_;
};

Model model_of(const RidgeFit::Solution& solution, const LinearDesign& design,
               std::span<const int64_t> rows, std::span<const double> widths,
               const Binning& binning, const Params& params, Model model) {
  // A split's gain is that of a whole step, and boosting takes many small ones to do the same.
  const double gain_factor = 0.5 / greater(params.learning_rate, 1e-3F);
  const std::span columns(design.columns());
  const int64_t all_rows = std::ssize(solution.gradients) / model.outputs();
  for (int32_t output = 0; output < model.outputs(); ++output) {
    const double* coefficients = &solution.coefficients[int64_t{output} * design.coefficients()];
    for (size_t at = 0; const LinearDesign::Column& column : columns.first(columns.size() - 1)) {
      std::vector<double> covers(column.terms.size());
      for (const int64_t row : rows)
        covers[design.codes_of(row)[at]] += solution.gradients[output * all_rows + row].hessian;
      model.trees.push_back(
          numbered_by_level(Staircase(column, binning, coefficients, covers,
                                      widths[column.terms[1].coefficient], gain_factor)
                                .take()));
      ++at;
    }
    const LinearDesign::Term intercept = columns.back().terms.front();
    model.trees.push_back(
        single_leaf({static_cast<float>(coefficients[intercept.coefficient] * intercept.value)}));
    model.tree_outputs.resize(model.trees.size(), output);
  }
  model.round_starts.push_back(static_cast<int32_t>(model.trees.size()));
  return model;
}

bool has_same_terms(const LinearDesign& one, const LinearDesign& other) {
  return one.coefficients() == other.coefficients() &&
         std::ranges::equal(one.columns(), other.columns(), [](const auto& a, const auto& b) {
           return a.index == b.index && a.terms[1 % a.terms.size()].coefficient ==
                                            b.terms[1 % b.terms.size()].coefficient;
         });
}

}  // namespace

bool can_start_linear(const Examples& examples, const Params& params, const Binning& binning) {
  constexpr double kMostWork = 4e7;
  constexpr int32_t kMostCoefficients = 250;
  const Task task = params.traits().task;
  if (examples.content.sparse || task == Task::kRanking || task == Task::kCox) return false;
  int64_t coefficients = 0;
  for (const BinnedColumn& column : binning.columns)
    coefficients += LinearDesign::coefficients_for(column);
  const auto columns = static_cast<double>(binning.columns.size());
  const auto size = static_cast<double>(coefficients);
  return coefficients > 0 && coefficients <= kMostCoefficients &&
         examples.outputs *
                 (static_cast<double>(examples.rows()) * columns * columns + size * size * size) <=
             kMostWork;
}

void add_linear_starts(const Examples& examples, RankedByColumn ranked, const Params& params,
                       double curvature, int threads, std::span<FoldMatrices> folds) {
  const LinearDesign first(pages_of(folds.front()), ranked);
  const RidgeFit fit(examples, params, curvature, first);
  const std::vector<double> widths = step_widths(fit.whole(), first.coefficients());
  Model empty{.schema = folds.front().whole->content()->schema};
  apply_params(params, *make_objective(params), examples.fields.label_columns, empty);
  Threads(threads).run(std::ssize(folds), [&](int64_t number, int) {
    FoldMatrices& fold = folds[number];
    const bool is_first = fold.whole == folds.front().whole;
    const std::optional<LinearDesign> own =
        is_first ? std::nullopt : std::make_optional<LinearDesign>(pages_of(fold), ranked);
    const LinearDesign& design = own ? *own : first;
    // Target statistics differ from fold to fold, and one that is constant in only some has no
    // terms there.
    if (!has_same_terms(design, first)) return;
    fold.start = std::make_shared<const Model>(model_of(fit.on_rows(design, fold.training_rows),
                                                        design, fold.training_rows, widths,
                                                        *pages_of(fold).binning, params, empty));
  });
}

}  // namespace hornbeam
