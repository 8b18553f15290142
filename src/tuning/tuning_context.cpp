#include "tuning/tuning_context.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/caller.h"
#include "math/elementary.h"
#include "params/declarations.h"
#include "tuning/linear_start.h"
#include "tuning/outliers.h"

namespace hornbeam {

namespace {

const Labels& guiding(const ValidationLabels& labels) {
  return labels.guiding ? *labels.guiding : labels.given;
}

bool gives_any(const FitOptions& options, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(options.settings, [&](const Setting& setting) {
    return std::ranges::find(names, declared_name(setting.name)) != names.end();
  });
}

// Whether the user gave a parameter whose meaning depends on the unit of the labels. A fit
// that is repeated is given all of them.
bool gives_units(const Params& params, const FitOptions& options) {
  const bool hessians_have_units = params.traits().scaling == Scaling::kRate;
  return options.is_repeatable() || gives_any(options, {"min_split_loss", "reg_alpha"}) ||
         (hessians_have_units ? gives_any(options, {"reg_lambda", "min_child_weight"})
                              : gives_any(options, {"max_delta_step", "huber_slope"}));
}

// The spread of the logarithms of the times that are known to have ended.
double spread_of_times(const Labels& labels) {
  std::vector<double> logs;
  for (const double time : labels.upper_bounds) {
    if (time > 0 && std::isfinite(time)) logs.push_back(portable_log(time));
  }
  constexpr double kToDeviation = 1.48;
  return kToDeviation * MedianSpread(logs).spread;
}

Params on_scale(Params params, const Labels& labels, const LabelScale& scale,
                const FitOptions& options) {
  if (const double spread = spread_of_times(labels);
      spread > 0 && !gives_any(options, {"aft_loss_distribution_scale"}))
    params.aft_loss_distribution_scale = rounded(spread);
  scale.convert(params);
  if (objective_reads(params, "huber_slope") && !gives_any(options, {"huber_slope"}) &&
      scale.spread() > 0) {
    params.huber_slope = rounded(scale.spread());
  }
  return params;
}

std::optional<Labels> guiding_labels(const PreparedRows& set, const PreparedRows& training,
                                     Scaling scaling) {
  std::optional<Labels> labels;
  if (training.labels.has_queries) return labels;
  if (scaling != Scaling::kFixed) {
    if (auto outliers = find_outliers(set.labels)) labels = std::move(outliers->clipped);
  }
  const std::vector<int64_t> duplicates = set.duplicates_of(training);
  // A set of nothing else is the training data, which the user has chosen to be guided by.
  if (duplicates.empty() || set.labels.rows - std::ssize(duplicates) < kFewestValidationRows)
    return labels;
  if (20 * std::ssize(duplicates) >= set.labels.rows) {
    warn(join_text(duplicates.size(),
                   " rows of the last evaluation set are copies of training rows. ",
                   "They guide no choice, but they make its score look better than it is"));
  }
  if (!labels) labels = set.labels;
  labels->weights.resize(labels->rows, 1);
  for (const int64_t row : duplicates) labels->weights[row] = 0;
  return labels;
}

MatrixContent with_fields(MatrixContent content, MatrixFields fields) {
  content.fields = std::move(fields);
  return content;
}

}  // namespace

std::optional<Clock::time_point> FitClock::at_share(double share) const {
  if (!limit) return std::nullopt;
  return start +
         std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(share * *limit));
}

double FitClock::work_until(double share) const {
  const std::optional<Clock::time_point> end = at_share(share);
  if (!end || work == 0) return HUGE_VAL;
  const std::chrono::duration<double> left = *end - Clock::now();
  return greater(left.count(), 1e-3) * work / training_seconds;
}

TuningContext::TuningContext(FitCall& call, const PreparedRows& training,
                             std::optional<Labels> clipped,
                             std::span<const PreparedRows> evaluation_sets, int64_t all_rows)
    : call_(call),
      labels_{training.labels, std::move(clipped)},
      scale_(guiding(labels_), call.params, options().scaling(call.params),
             !gives_units(call.params, options())),
      params_(on_scale(call.params, labels_.given, scale_, options())),
      max_bin_(RoundPlan(params_).max_bin),
      examples_(with_fields(training.content, scale_.fields_for(guiding(labels_))), params_,
                threads(), options().objective),
      defaults_(examples_, greater(all_rows, examples_.rows()), params_, options().settings),
      statistics_(examples_),
      encodings_(examples_, statistics_, labels_.given, params_, options(), threads()),
      folds_(labels_.given, examples_.signal().first(examples_.rows()), examples_.classes > 0,
             training.translated(options().given_folds), params_.seed) {
  for (const PreparedRows& set : evaluation_sets) {
    evaluation_sets_.push_back(with_fields(set.content, scale_.fields_for(set.labels)));
    const bool guides = &set == &evaluation_sets.back();
    evaluation_labels_.push_back(std::make_shared<const ValidationLabels>(ValidationLabels{
        set.labels,
        guides ? guiding_labels(set, training, options().scaling(params_)) : std::nullopt}));
  }
  if (options().shuffle == false && folds_.kind() == Validation::kRandom)
    folds_.set_consecutive(true);
}

bool TuningContext::can_validate() const {
  const bool is_asked = options().folds || folds_.kind() == Validation::kGiven;
  return has_evaluation_sets() || is_asked || examples_.rows() >= kFewestValidationRows;
}

// A group's rows are neither independent nor all the same, so they count as the geometric mean. A
// query has just one score.
double TuningContext::units_among(int64_t rows) const {
  const double share = static_cast<double>(folds_.units()) / static_cast<double>(examples_.rows());
  if (labels_.given.has_queries) return static_cast<double>(rows) * share;
  return static_cast<double>(rows) * (labels_.given.groups.empty() ? 1 : std::sqrt(share));
}

std::vector<Scores> TuningContext::evaluate(Booster& booster) const {
  std::vector<Scores> scores;
  for (size_t set = 0; set < evaluation_sets_.size(); ++set) {
    Validator validator(*evaluation_labels_[set], scale_, params_, options(), threads());
    scores.push_back(validator.score(margins_of(booster, evaluation_sets_[set])));
  }
  return scores;
}

std::vector<float> TuningContext::margins_of(Booster& booster, const MatrixContent& rows) const {
  Matrix matrix(rows);
  return margin_planes(booster, matrix, 0, environment());
}

std::shared_ptr<Encoder> TuningContext::encoder_for(const EncodingSpec& spec,
                                                    ModelKind kind) const {
  return std::make_shared<Encoder>(
      examples_, evaluation_sets_, encodings_.make(spec, kind == ModelKind::kCombined),
      kind == ModelKind::kPlain ? max_bin_ : params_of_kind(kind, params_).max_bin, environment());
}

bool TuningContext::has_unlike_folds() const {
  return folds_.kind() == Validation::kConsecutive ||
         (folds_.kind() == Validation::kGroups && !labels_.given.has_queries);
}

bool TuningContext::may_blend() const {
  const FitOptions& given = options();
  const bool shapes_trees = std::ranges::any_of(given.settings, [](const Setting& setting) {
    const Declaration* declaration = find_declaration(declared_name(setting.name));
    return declaration != nullptr && declaration->section == "tree_train_param";
  });
  return !shapes_trees && !given.models && !given.rounds && !given.start && !given.objective &&
         !given.callbacks && params_.num_parallel_tree == 1 && params_.tree_method != "exact" &&
         params_.multi_strategy == Params().multi_strategy && labels_.given.targets == 1 &&
         !labels_.given.has_queries && !defaults_.has_many_rows() && !examples_.content.sparse &&
         !given.keeps_labels;
}

std::vector<int32_t> TuningContext::combinable_columns() const {
  if (options().statistics_bytes == 0) return {};
  std::vector<int32_t> columns = numbers_below<int32_t>(examples_.schema().columns);
  std::erase_if(columns, [&](int32_t column) {
    return std::ranges::count(options().time_columns, column) > 0 ||
           call_.inputs.find_ranked(column) != nullptr;
  });
  return columns;
}

void TuningContext::add_starts(ModelKind kind, const Encoder& encoder, const Params& params,
                               std::span<FoldMatrices> folds) const {
  if (kind != ModelKind::kLinear) return;
  std::vector<const RankedColumn*> ranked;
  for (const int32_t column : encoder.encoding().columns)
    ranked.push_back(call_.inputs.find_ranked(column));
  add_linear_starts(examples_, ranked, params, defaults_.curvature(), threads(), folds);
}

std::vector<FoldMatrices> TuningContext::matrices_for(Encoder& encoder, int32_t models,
                                                      int32_t folds) const {
  std::vector<FoldMatrices> matrices;
  matrices.reserve(models);
  for (int32_t model = 0; model < models; ++model) {
    matrices.push_back(
        matrices_for(encoder, folds_.fold(model, has_evaluation_sets() ? 0 : folds), model));
  }
  return matrices;
}

FoldMatrices TuningContext::matrices_for(Encoder& encoder, const Fold& fold, int32_t model) const {
  const RandomKey key = RandomKey(params_.seed, Draw::kStatisticOrder).child(model);
  FoldMatrices matrices = encoder.matrices_for(
      fold, encoder.reads_labels() ? folds_.order_of(fold.training, key) : RowOrder());
  matrices.labels = evaluation_labels_;
  if (fold.held_out.empty()) return matrices;
  ValidationLabels held_out{labels_.given.of_rows(fold.held_out)};
  if (labels_.guiding) held_out.guiding = labels_.guiding->of_rows(fold.held_out);
  matrices.labels = {std::make_shared<const ValidationLabels>(std::move(held_out))};
  return matrices;
}

double TuningContext::values_per_row(const FoldMatrices& matrices) const {
  const std::optional<int64_t> entries = count_entries(examples_.table());
  if (!entries) return matrices.whole->content()->schema.columns;
  return static_cast<double>(*entries) / static_cast<double>(examples_.rows());
}

void TuningContext::set_budget(const FoldMatrices& matrices) {
  const CostModel cost(*matrices.whole->binning(), examples_.rows(), values_per_row(matrices));
  budget_ = options().effort * defaults_.budget() * cost.at_depth(6);
}

FoldEnsemble TuningContext::train(const std::string& stage, const Encoder& encoder,
                                  const Params& params, std::vector<FoldMatrices> matrices,
                                  const FoldEnsemble::Limits& limits,
                                  const RoundCallbacks& callbacks) {
  const double values = values_per_row(matrices.front());
  FitClock& account = clock();
  const FitClock before = account;
  const Clock::time_point start = Clock::now();
  account.trials += stage == "trials" ? 1 : 0;
  // Few rows are quicker to train on than to exchange sums for. A function needs all its rows.
  const bool divides_rows = stage == "training" && defaults_.has_many_rows() &&
                            !options().objective && !labels_.given.has_queries;
  FoldEnsemble ensemble(encoder.encoded(params), std::move(matrices), scale_, options(), values,
                        limits, divides_rows ? call_.with_group() : environment());
  const auto report = [&] {
    account.work = before.work + ensemble.work();
    account.training_seconds =
        before.training_seconds + std::chrono::duration<double>(Clock::now() - start).count();
    if (!options().report) return;
    const double left = lesser(account.work_until(1), stage == "trials" || std::isinf(limits.work)
                                                          ? budget_ - account.work
                                                          : limits.work - ensemble.work());
    double work_left = greater(left, 0.0);
    if (limits.rounds < INT32_MAX) {
      const double by_rounds =
          ensemble.work() * (static_cast<double>(limits.rounds) / ensemble.rounds_trained() - 1);
      work_left = limits.patience ? lesser(work_left, by_rounds) : by_rounds;
    }
    account.done = greater(account.done, account.work / (account.work + work_left));
    FitProgress progress{stage,
                         ensemble.rounds_trained(),
                         account.done,
                         {},
                         {},
                         account.trials,
                         work_left * account.training_seconds / account.work};
    if (const auto latest = ensemble.latest_score())
      std::tie(progress.metric, progress.score) = *latest;
    options().report(progress);
  };
  ensemble.train(report, callbacks);
  return ensemble;
}

}  // namespace hornbeam
