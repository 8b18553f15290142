#include "tuning/workshop.h"

#include <utility>

namespace hornbeam {

Workshop::Workshop(const Matrix& training, std::span<const Matrix* const> evaluation_sets,
                   const Params& given, const FitOptions& options, const Environment& environment)
    : options_(options),
      environment_(environment),
      seed_(given.seed),
      max_bin_(RoundPlan(given).max_bin),
      examples_(training, given, environment),
      recipe_(examples_, given, options.settings),
      statistics_(examples_),
      encodings_(examples_, statistics_, given, options.statistics_bytes, environment.threads),
      folds_(examples_, given.seed) {
  evaluation_sets_.reserve(evaluation_sets.size());
  for (const Matrix* set : evaluation_sets) {
    if (set->content()->fields.rows() == 0) throw InputError("an evaluation set has no rows");
    evaluation_sets_.push_back(raw_content_on_host(*set));
  }
}

std::shared_ptr<Encoder> Workshop::encoder_for(Encoding encoding) const {
  return std::make_shared<Encoder>(examples_, statistics_, evaluation_sets_, std::move(encoding),
                                   max_bin_, environment_);
}

std::vector<FoldMatrices> Workshop::matrices_for(Encoder& encoder, int32_t models,
                                                 int32_t folds) const {
  std::vector<FoldMatrices> matrices;
  matrices.reserve(models);
  for (int32_t model = 0; model < models; ++model) {
    matrices.push_back(encoder.matrices_for(folds_.fold(model, has_evaluation_sets() ? 0 : folds),
                                            RandomKey(seed_, Draw::kStatisticOrder).child(model)));
  }
  return matrices;
}

double Workshop::values_per_row(const FoldMatrices& matrices) const {
  const std::optional<int64_t> entries = count_entries(examples_.table());
  if (!entries) return matrices.whole->content()->schema.columns;
  return static_cast<double>(*entries) / static_cast<double>(examples_.rows());
}

void Workshop::set_budget(const FoldMatrices& matrices) {
  const WorkMeter meter(*matrices.whole->binning(), examples_.rows(), values_per_row(matrices));
  budget_ = options_.effort * recipe_.budget() * meter.at_depth(6);
}

Committee Workshop::train(const std::string& stage, const Encoder& encoder, const Params& params,
                          std::vector<FoldMatrices> matrices, const Committee::Limits& limits) {
  const double values = values_per_row(matrices.front());
  Committee committee(encoder.encoded(params), std::move(matrices), values, environment_);
  committee.train(limits, [&] {
    if (!options_.report) return;
    const double done = budget_ > 0 ? lesser(1.0, (spent_ + committee.work()) / budget_) : 0;
    FitProgress progress{stage, committee.rounds_trained(), done};
    if (!committee.curves().empty()) {
      progress.metric = committee.curves().back().metric;
      progress.score = committee.curves().back().scores.back();
    }
    options_.report(progress);
  });
  spent_ += committee.work();
  return committee;
}

}  // namespace hornbeam
