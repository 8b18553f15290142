#pragma once

#include "tuning/default_params.h"
#include "tuning/encoding_choice.h"
#include "tuning/fold_ensemble.h"
#include "tuning/model_kinds.h"
#include "tuning/prepared_rows.h"

namespace hornbeam {

// With fewer, held-out rows say nothing.
constexpr int64_t kFewestValidationRows = 20;

// The time that one fit has taken, and the work that it got for it.
struct FitClock {
  Clock::time_point start = Clock::now();
  std::optional<double> limit{};  // in seconds
  double training_seconds = 0;
  double work = 0;
  int32_t trials = 0;
  double done = 0;  // the share that has been reported

  // When this share of the limit is over.
  std::optional<Clock::time_point> at_share(double share) const;

  // What can be done until then at the speed so far. Infinite if there is no limit.
  double work_until(double share) const;
};

// What every part of one fit is given. It outlives them.
struct FitCall {
  Params params;  // as the user gave them
  FitOptions options;
  Environment environment;  // of this process alone
  FitClock clock;
  InputRules inputs{};
  std::shared_ptr<Communicator> group{};  // null unless there are other ranks

  Environment with_group() const {
    Environment shared = environment;
    shared.group = group;
    return shared;
  }
};

// What the trials and the final training share: the data, and the account of the work.
class TuningContext {
 public:
  // With `clipped` labels, those are trained on and guide the choices. The training rows may be a
  // sample of `all_rows`.
  TuningContext(FitCall& call, const PreparedRows& training, std::optional<Labels> clipped,
                std::span<const PreparedRows> evaluation_sets, int64_t all_rows = 0);

  const FitOptions& options() const { return call_.options; }
  const Environment& environment() const { return call_.environment; }
  FitClock& clock() const { return call_.clock; }
  const ValidationLabels& labels() const { return labels_; }
  FoldPlan& folds() { return folds_; }

  // Whether any rows can be validated on.
  bool can_validate() const;

  // Whether the folds hold out groups or stretches, which differ far more than random rows do.
  bool has_unlike_folds() const;

  // Whether the folds hold out new categories although rows to come may well be of known ones.
  // Their scores then do not show what rounds gain for the known ones.
  bool hides_known_categories(const EncodingSpec& spec) const {
    return folds_.kind() == Validation::kConsecutive && !spec.masked.empty();
  }

  // How many independent rows, or groups, there are among so many of the examples.
  double units_among(int64_t rows) const;

  const LabelScale& scale() const { return scale_; }

  const Examples& examples() const { return examples_; }
  const DefaultParams& defaults() const { return defaults_; }
  const EncodingChoice& encodings() const { return encodings_; }
  int threads() const { return call_.environment.threads; }

  bool has_evaluation_sets() const { return !evaluation_sets_.empty(); }

  // The scores on each evaluation set of a model of the user's columns, on the labels' scale.
  std::vector<Scores> evaluate(Booster& booster) const;

  // That model's margins for some rows, a plane for each output.
  std::vector<float> margins_of(Booster& booster, const MatrixContent& rows) const;

  std::shared_ptr<Encoder> encoder_for(const EncodingSpec& spec,
                                       ModelKind kind = ModelKind::kPlain) const;

  // For `models` that each hold out one of `folds` folds. With 0 folds or with evaluation sets they
  // hold out nothing.
  std::vector<FoldMatrices> matrices_for(Encoder& encoder, int32_t models, int32_t folds) const;
  FoldMatrices matrices_for(Encoder& encoder, const Fold& fold, int32_t model) const;

  // Whether the model may blend several kinds, which takes a free choice of the trees' parameters.
  bool may_blend() const;

  // Those that sums and ratios may be made of.
  std::vector<int32_t> combinable_columns() const;

  // Gives the folds what a model of this kind starts from, if anything.
  void add_starts(ModelKind kind, const Encoder& encoder, const Params& params,
                  std::span<FoldMatrices> folds) const;

  // Sets the budget in proportion to what a tree costs on these rows.
  void set_budget(const FoldMatrices& matrices);
  void set_budget(double work) { budget_ = work; }
  double budget() const { return budget_; }

  // The user's parameters, on the labels' scale.
  const Params& params() const { return params_; }

  FoldEnsemble train(const std::string& stage, const Encoder& encoder, const Params& params,
                     std::vector<FoldMatrices> matrices, const FoldEnsemble::Limits& limits,
                     const RoundCallbacks& callbacks = {});

 private:
  double values_per_row(const FoldMatrices& matrices) const;

  FitCall& call_;
  ValidationLabels labels_;  // of the examples
  LabelScale scale_;
  Params params_;  // as given, but on that scale
  int32_t max_bin_;
  Examples examples_;
  DefaultParams defaults_;
  TargetStatistics statistics_;
  EncodingChoice encodings_;
  FoldPlan folds_;
  std::vector<MatrixContent> evaluation_sets_;
  std::vector<std::shared_ptr<const ValidationLabels>> evaluation_labels_;
  double budget_ = 0;
};

}  // namespace hornbeam
