#include "tuning/held_out.h"

#include <algorithm>
#include <cmath>

#include "math/elementary.h"
#include "matrix/matrix_export.h"
#include "model/tree_statistics.h"
#include "predict/links.h"

namespace hornbeam {
namespace {

constexpr int64_t kMostRows = 20'000;
constexpr int64_t kRowsForAWidth = 100;
constexpr int64_t kMostWidths = 12;
constexpr int64_t kFewestRowsForTrees = 400;
constexpr int64_t kMostQuantiles = 401;
constexpr int64_t kFewQuantiles = 41;

// Of the mean error, so that no spread is zero.
constexpr double kLeastShare = 0.02;

// `rows` are positions among the held-out ones.
void measure_widths(const HeldOutPredictions& held_out, std::vector<int64_t> rows,
                    IntervalRecord& record) {
  std::ranges::stable_sort(rows, {}, [&](int64_t row) { return held_out.values[row]; });
  const int64_t count = clamped<int64_t>(std::ssize(rows) / kRowsForAWidth, 1, kMostWidths);
  double mean = 0;
  for (int64_t part = 0; part < count; ++part) {
    const int64_t first = std::ssize(rows) * part / count;
    const auto own = std::span(rows).subspan(first, std::ssize(rows) * (part + 1) / count - first);
    double errors = 0;
    for (const int64_t row : own) errors += std::abs(held_out.labels[row] - held_out.values[row]);
    record.predictions.push_back(held_out.values[own[own.size() / 2]]);
    mean += record.widths.emplace_back(errors / static_cast<double>(own.size())) /
            static_cast<double>(count);
  }
  for (double& width : record.widths) width = greater(width, mean > 0 ? kLeastShare * mean : 1);
}

Params spread_params(const Params& main) {
  Params params;
  params.objective = "reg:gamma";
  params.base_score = {1};
  params.max_depth = 3;
  params.learning_rate = 0.3F;
  params.min_child_weight = 30;
  params.reg_lambda = 30;
  params.device = main.device;
  params.verbosity = 0;
  return params;
}

// Trains a model of the errors' size on each half of the rows, and divides the other half's errors
// by its prediction, so that they stay those of new rows. Returns the mean of the two models.
std::vector<Tree> divide_by_spreads(const HeldOutPredictions& held_out,
                                    std::span<const int64_t> rows, std::span<double> errors,
                                    const Matrix& features, int64_t first_row, Params params,
                                    const Environment& environment) {
  constexpr int32_t kSpreadRounds = 30;
  constexpr int32_t kPatience = 3;
  struct Half {
    std::vector<size_t> places;
    std::unique_ptr<Matrix> matrix;
    std::unique_ptr<Booster> booster;
  };
  std::array<Half, 2> halves;
  for (size_t place = 0; place < rows.size(); ++place)
    halves[held_out.halves[rows[place]]].places.push_back(place);
  params.max_bin = features.binning()->max_bin;
  for (Half& half : halves) {
    if (4 * std::ssize(half.places) < kFewestRowsForTrees) return {};
    Labels sizes{std::ssize(half.places), 1};
    std::vector<int64_t> own;
    for (const size_t place : half.places) {
      own.push_back(first_row + held_out.rows[rows[place]]);
      sizes.values.push_back(greater(std::abs(errors[place]), kLeastShare));
    }
    MatrixContent content = *slice_rows(*features.content(), own, environment)->content();
    content.fields = fields_from(sizes);
    half.matrix = std::make_unique<Matrix>(std::move(content));
    half.booster = std::make_unique<Booster>(params, Model());
  }
  const auto member = [&](size_t own) {
    return RunMember{halves[own].booster.get(),
                     halves[own].matrix.get(),
                     {{"other", halves[1 - own].matrix.get()}}};
  };
  TrainingRun run({member(0), member(1)}, {.stopping = EarlyStopping{{kPatience, false, 0}}},
                  environment);
  run.train(kSpreadRounds, {});
  // One round is no better than none.
  if (run.best_rounds() == 1) return {};
  std::vector<Tree> trees;
  for (size_t own = 0; own < 2; ++own) {
    const std::unique_ptr<Booster> best = run.best_model(own);
    const Half& other = halves[1 - own];
    const std::vector<float> margins = margin_planes(*best, *other.matrix, 0, environment);
    for (size_t at = 0; at < margins.size(); ++at)
      errors[other.places[at]] /= portable_exp(double{margins[at]});
    best->inspect(
        [&](const Model& model) { std::ranges::copy(model.trees, back_inserter(trees)); });
  }
  for (Tree& tree : trees) {
    for (float& value : tree.leaf_values) value /= 2;
    round_statistics(tree);
  }
  return trees;
}

std::vector<double> even_quantiles(std::span<const double> values, std::span<const double> weights,
                                   int64_t most) {
  std::vector<int64_t> order = numbers_below(std::ssize(values));
  std::ranges::stable_sort(order, {}, [&](int64_t at) { return values[at]; });
  std::vector<double> middles;  // of each value's weight, among all the weights in order
  middles.reserve(order.size());
  for (double sum = 0; const int64_t at : order)
    middles.push_back((sum += weights[at]) - weights[at] / 2);
  std::vector<double> quantiles(lesser(std::ssize(values), most));
  const double step =
      (middles.back() - middles.front()) / static_cast<double>(quantiles.size() - 1);
  for (size_t number = 0, at = 0; number < quantiles.size(); ++number) {
    const double wanted = middles.front() + step * static_cast<double>(number);
    while (at + 1 < order.size() && middles[at + 1] - wanted < wanted - middles[at]) ++at;
    quantiles[number] = values[order[at]];
  }
  return quantiles;
}

}  // namespace

HeldOutPredictions::HeldOutPredictions(const TuningContext& context, const FoldEnsemble& ensemble,
                                       const HeldOutMargins& all_margins) {
  const std::unique_ptr<Backend> backend = make_backend(Device(), context.threads());
  const ObjectiveTraits& traits = context.params().traits();
  const auto add = [&](std::span<const float> margins, const Labels& given,
                       std::span<const int64_t> own, int half) {
    const auto planes = Buffer<float>::from_host(host_memory(), margins);
    const Buffer<float> out(host_memory(), 2 * planes.size());
    const ClassPlanes view{planes.data(), given.rows, context.examples().outputs};
    outputs = traits.is_classifier() ? to_probabilities(backend->arrays(), traits, view, out.data())
                                     : apply_link(backend->arrays(), traits.link, view, out.data());
    for (int64_t row = 0; row < given.rows; ++row) {
      const auto base = [&](int32_t target) {
        return given.subtracted.empty() ? 0 : given.subtracted[target * given.rows + row];
      };
      for (int32_t output = 0; output < outputs; ++output) {
        const int32_t target = output % given.targets;
        values.push_back(out.data()[output * given.rows + row] * context.scale().unit(target) +
                         context.scale().origin(target) + base(target));
      }
      rows.push_back(own.empty() ? row : own[row]);
      halves.push_back(half >= 0 ? half : 2 * row / given.rows);
      labels.push_back(given.values[row] + base(0));
      weights.push_back(given.weight(row));
    }
  };
  if (!ensemble.matrices(0).held_out.empty()) {
    for (size_t member = 0; member < ensemble.size(); ++member) {
      const FoldMatrices& matrices = ensemble.matrices(member);
      add(all_margins[member], matrices.labels.back()->given, matrices.held_out,
          ensemble.size() > 1 ? static_cast<int>(member % 2) : -1);
    }
    return;
  }
  const ValidationLabels& set = *ensemble.matrices(0).labels.back();
  add(all_margins.front(), set.given, {}, -1);
  // Copies of training rows weigh nothing there.
  if (set.guiding && !set.guiding->weights.empty()) weights = set.guiding->weights;
}

IntervalRecord calibrate_intervals(const HeldOutPredictions& held_out, const Matrix& features,
                                   int64_t first_row, const Params& params, bool is_brief,
                                   const Environment& environment) {
  std::vector<int64_t> rows;
  const int64_t count = std::ssize(held_out.rows);
  for (int64_t row = 0; row < count; ++row) {
    const bool is_drawn =
        static_cast<int64_t>(RandomKey().child(row).all_bits() % count) < kMostRows;
    if (is_drawn && held_out.weights[row] > 0 && std::isfinite(held_out.values[row]))
      rows.push_back(row);
  }
  IntervalRecord record{.rows = std::ssize(rows),
                        .is_positive = params.traits().link == Link::kLog};
  if (record.rows < 2) return record;
  measure_widths(held_out, rows, record);
  std::vector<double> errors;
  std::vector<double> weights;
  for (const int64_t row : rows) {
    errors.push_back((held_out.labels[row] - held_out.values[row]) /
                     record.width_at(held_out.values[row]));
    weights.push_back(held_out.weights[row]);
  }
  if (record.rows >= kFewestRowsForTrees && !is_brief) {
    record.trees = divide_by_spreads(held_out, rows, errors, features, first_row,
                                     spread_params(params), environment);
  }
  record.errors = even_quantiles(errors, weights, is_brief ? kFewQuantiles : kMostQuantiles);
  return record;
}

}  // namespace hornbeam
