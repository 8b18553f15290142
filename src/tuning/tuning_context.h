#pragma once

#include "tuning/default_params.h"
#include "tuning/encoding_choice.h"
#include "tuning/tuned_fit.h"

namespace hornbeam {

// With fewer, held-out rows say nothing.
constexpr int64_t kFewestValidationRows = 20;

// What the trials and the final training share: the data, and the account of the work.
class TuningContext {
 public:
  // Borrows the options. With `clipped` labels, those are trained on and guide the choices.
  TuningContext(const PreparedRows& training, std::optional<Labels> clipped,
                std::span<const PreparedRows> evaluation_sets, const Params& given,
                const FitOptions& options, const Environment& environment);

  const LabelScale& scale() const { return scale_; }

  const Examples& examples() const { return examples_; }
  const DefaultParams& defaults() const { return defaults_; }
  const EncodingChoice& encodings() const { return encodings_; }
  int threads() const { return environment_.threads; }

  bool has_evaluation_sets() const { return !evaluation_sets_.empty(); }

  // The scores on each evaluation set of a model of the user's columns, on the labels' scale.
  std::vector<Scores> evaluate(Booster& booster) const;

  // That model's margins for some rows, a plane for each output.
  std::vector<float> margins_of(Booster& booster, const MatrixContent& rows) const;

  std::shared_ptr<Encoder> encoder_for(Encoding encoding) const;

  // For `models` that each hold out one of `folds` folds. With 0 folds or with evaluation sets they
  // hold out nothing.
  std::vector<FoldMatrices> matrices_for(Encoder& encoder, int32_t models, int32_t folds) const;
  FoldMatrices matrices_for(Encoder& encoder, const Fold& fold, int32_t model) const;

  // Sets the budget in proportion to what a tree costs on these rows.
  void set_budget(const FoldMatrices& matrices);
  double budget() const { return budget_; }

  FoldEnsemble train(const std::string& stage, const Encoder& encoder, const Params& params,
                     std::vector<FoldMatrices> matrices, const FoldEnsemble::Limits& limits);

 private:
  double values_per_row(const FoldMatrices& matrices) const;

  const FitOptions& options_;
  Environment environment_;
  ValidationLabels labels_;  // of the examples
  LabelScale scale_;
  Params params_;  // as given, but on that scale
  int32_t max_bin_;
  Examples examples_;
  DefaultParams defaults_;
  TargetStatistics statistics_;
  EncodingChoice encodings_;
  Splitter splitter_;
  std::vector<MatrixContent> evaluation_sets_;
  std::vector<std::shared_ptr<const ValidationLabels>> evaluation_labels_;
  double budget_ = 0;
  double spent_ = 0;
};

}  // namespace hornbeam
