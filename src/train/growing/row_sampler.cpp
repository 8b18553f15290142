#include "train/growing/row_sampler.h"

#include <utility>

#include "compute/array_kernel.h"

namespace hornbeam {

RowSampler::RowSampler(const Context& context, const Params& params, RowShare share,
                       int32_t outputs)
    : context_(context),
      share_(std::move(share)),
      outputs_(outputs),
      rate_(params.subsample),
      by_importance_(params.sampling_method == "gradient_based" && rate_ > 0 && rate_ < 1),
      counts_rows_(params.min_samples_leaf > 1) {}

const GradientPair* RowSampler::draw(const GradientPair* gradients, RandomKey key) {
  if (!drops_rows() && !counts_rows_) return gradients;
  const int64_t rows = share_.rows();
  drawn_.ensure(context_.memory(), planes() * rows);
  const double threshold = by_importance_ ? find_threshold(gradients) : 0;
  for (int32_t plane = 0; plane < outputs_; ++plane) {
    share_.for_each_run(0, rows, [&](int64_t first, RowRun run) {
      const int64_t offset = plane * rows + first;
      const DrawRows uniform{gradients + offset, drawn_.data() + offset, key, run.first_global_row,
                             rate_};
      if (!by_importance_) return context_.arrays().run(uniform, run.rows);
      context_.arrays().run(DrawRowsByImportance{uniform, importances_.data() + first, threshold},
                            run.rows);
    });
  }
  if (counts_rows_) context_.arrays().run(CountRows{drawn_.data(), rows, outputs_}, rows);
  return drawn_.data();
}

// The threshold at which the chances, min(1, importance / threshold), add up to the sample's size.
// Each step solves for it as if the rows that are certain so far were all that will be.
double RowSampler::find_threshold(const GradientPair* gradients) {
  constexpr int kMostSteps = 12;
  const int64_t rows = share_.rows();
  importances_.ensure(context_.memory(), rows);
  terms_.ensure(context_.memory(), 2 * rows);
  context_.arrays().run(RowImportance{gradients, importances_.data(), rows, outputs_}, rows);
  const double wanted = rate_ * static_cast<double>(share_.global_rows());
  double threshold = sum_over_group(context_, importances_.data(), rows) / wanted;
  double known_certain = 0;
  for (int step = 0; step < kMostSteps && threshold > 0; ++step) {
    context_.arrays().run(
        SplitImportance{importances_.data(), terms_.data(), terms_.data() + rows, threshold}, rows);
    const double certain = sum_over_group(context_, terms_.data() + rows, rows);
    if (certain >= wanted || certain - known_certain <= wanted / 1000) break;
    known_certain = certain;
    threshold = sum_over_group(context_, terms_.data(), rows) / (wanted - certain);
  }
  return threshold;
}

}  // namespace hornbeam
