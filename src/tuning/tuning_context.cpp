#include "tuning/tuning_context.h"

#include <algorithm>
#include <utility>

#include "base/caller.h"
#include "params/declarations.h"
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

// Whether the user gave a parameter whose meaning depends on the unit of the labels.
bool gives_units(const Params& params, const FitOptions& options) {
  const bool hessians_have_units = params.traits().scaling == Scaling::kRate;
  return gives_any(options, {"min_split_loss", "reg_alpha"}) ||
         (hessians_have_units ? gives_any(options, {"reg_lambda", "min_child_weight"})
                              : gives_any(options, {"max_delta_step", "huber_slope"}));
}

Params on_scale(Params params, const LabelScale& scale, const FitOptions& options) {
  scale.convert(params);
  if (objective_reads(params, "huber_slope") && !gives_any(options, {"huber_slope"}) &&
      scale.spread() > 0) {
    params.huber_slope = rounded(scale.spread());
  }
  return params;
}

std::optional<Labels> guiding_labels(const PreparedRows& set, const PreparedRows& training,
                                     const Params& params) {
  std::optional<Labels> labels;
  if (params.traits().scaling != Scaling::kFixed) {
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

TuningContext::TuningContext(const PreparedRows& training, std::optional<Labels> clipped,
                             std::span<const PreparedRows> evaluation_sets, const Params& given,
                             const FitOptions& options, const Environment& environment)
    : options_(options),
      environment_(environment),
      labels_{training.labels, std::move(clipped)},
      scale_(guiding(labels_), given, !gives_units(given, options)),
      params_(on_scale(given, scale_, options)),
      max_bin_(RoundPlan(given).max_bin),
      examples_(with_fields(training.content, scale_.fields_for(guiding(labels_))), params_,
                environment.threads),
      defaults_(examples_, params_, options.settings),
      statistics_(examples_),
      encodings_(examples_, statistics_, given, options.statistics_bytes, environment.threads),
      splitter_({examples_.fields.labels.data(), static_cast<size_t>(examples_.rows())},
                given.seed) {
  for (const PreparedRows& set : evaluation_sets) {
    evaluation_sets_.push_back(with_fields(set.content, scale_.fields_for(set.labels)));
    const bool guides = &set == &evaluation_sets.back();
    evaluation_labels_.push_back(std::make_shared<const ValidationLabels>(ValidationLabels{
        set.labels, guides ? guiding_labels(set, training, given) : std::nullopt}));
  }
}

std::vector<Scores> TuningContext::evaluate(Booster& booster) const {
  std::vector<Scores> scores;
  for (size_t set = 0; set < evaluation_sets_.size(); ++set) {
    Validator validator(*evaluation_labels_[set], scale_, params_, threads());
    scores.push_back(validator.score(margins_of(booster, evaluation_sets_[set])));
  }
  return scores;
}

std::vector<float> TuningContext::margins_of(Booster& booster, const MatrixContent& rows) const {
  Matrix matrix(rows);
  return margin_planes(booster, matrix, 0, environment_);
}

std::shared_ptr<Encoder> TuningContext::encoder_for(Encoding encoding) const {
  return std::make_shared<Encoder>(examples_, statistics_, evaluation_sets_, std::move(encoding),
                                   max_bin_, environment_);
}

std::vector<FoldMatrices> TuningContext::matrices_for(Encoder& encoder, int32_t models,
                                                      int32_t folds) const {
  std::vector<FoldMatrices> matrices;
  matrices.reserve(models);
  for (int32_t model = 0; model < models; ++model) {
    matrices.push_back(
        matrices_for(encoder, splitter_.fold(model, has_evaluation_sets() ? 0 : folds), model));
  }
  return matrices;
}

FoldMatrices TuningContext::matrices_for(Encoder& encoder, const Fold& fold, int32_t model) const {
  FoldMatrices matrices =
      encoder.matrices_for(fold, RandomKey(params_.seed, Draw::kStatisticOrder).child(model));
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
  budget_ = options_.effort * defaults_.budget() * cost.at_depth(6);
}

FoldEnsemble TuningContext::train(const std::string& stage, const Encoder& encoder,
                                  const Params& params, std::vector<FoldMatrices> matrices,
                                  const FoldEnsemble::Limits& limits) {
  const double values = values_per_row(matrices.front());
  FoldEnsemble ensemble(encoder.encoded(params), std::move(matrices), scale_, values, limits,
                        environment_);
  ensemble.train([&] {
    if (!options_.report) return;
    const double done = budget_ > 0 ? lesser(1.0, (spent_ + ensemble.work()) / budget_) : 0;
    FitProgress progress{stage, ensemble.rounds_trained(), done};
    if (const auto latest = ensemble.latest_score())
      std::tie(progress.metric, progress.score) = *latest;
    options_.report(progress);
  });
  spent_ += ensemble.work();
  return ensemble;
}

}  // namespace hornbeam
