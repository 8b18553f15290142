#include "train/growing/row_sampler.h"

#include <cmath>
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
  Arrays& arrays = context_.arrays();
  drawn_.ensure(context_.memory(), planes() * rows);
  const double threshold = by_importance_ ? find_threshold(gradients, key.child(-1)) : 0;
  share_.for_each_run(0, rows, [&](int64_t first, RowRun run) {
    const SampledRun own{gradients + first, rows, outputs_, run.first_global_row};
    GradientPair* out = drawn_.data() + first;
    if (by_importance_ && outputs_ == 1)
      return arrays.run(DrawRowsByImportance<true>{own, out, key, threshold}, run.rows);
    if (by_importance_)
      return arrays.run(DrawRowsByImportance<false>{own, out, key, threshold}, run.rows);
    for (int64_t at = 0; at < outputs_ * rows; at += rows)
      arrays.run(DrawRows{own.gradients + at, out + at, key, run.first_global_row, rate_},
                 run.rows);
  });
  if (counts_rows_) arrays.run(CountRows{drawn_.data(), rows, outputs_}, rows);
  return drawn_.data();
}

// Of a few rows from all over the data. A chance is at most 1, so however skewed the importances
// are, these fix the sample's size to within a few percent.
std::vector<double> RowSampler::probe_importances(const GradientPair* gradients, RandomKey key) {
  constexpr int64_t kMostProbes = 4096;
  const int64_t spacing = ceil_div(share_.global_rows(), kMostProbes);
  const int64_t count = share_.global_rows() / spacing;
  probes_.ensure(context_.memory(), count, Residence::kResident);
  context_.memory().fill_zero(probes_.data(), probes_.bytes());
  share_.for_each_run(0, share_.rows(), [&](int64_t first, RowRun run) {
    const SampledRun own{gradients + first, share_.rows(), outputs_, run.first_global_row};
    context_.arrays().run(ProbeImportances{own, run.rows, spacing, key, probes_.data()}, count);
  });
  // Only one rank has each row, so the sum of their bits is that rank's value.
  std::vector<int64_t> bits(count);
  context_.memory().copy(bits.data(), probes_.data(), count * sizeof(double));
  context_.group.sum(bits);
  std::vector<double> importances(count);
  std::ranges::transform(bits, importances.begin(), bits_as<double, int64_t>);
  return importances;
}

// The threshold at which the chances, min(1, importance / threshold), add up to the sample's size.
// Each step solves for it as if the rows that are certain so far were all that will be.
double RowSampler::find_threshold(const GradientPair* gradients, RandomKey key) {
  constexpr int kMostSteps = 12;
  const std::vector<double> importances = probe_importances(gradients, key);
  const double wanted = rate_ * static_cast<double>(importances.size());
  double threshold = HUGE_VAL;
  double known_certain = -wanted;
  for (int step = 0; step < kMostSteps && threshold > 0; ++step) {
    double certain = 0;
    double others = 0;
    for (const double importance : importances) {
      certain += importance < threshold ? 0 : 1;
      others += importance < threshold ? importance : 0;
    }
    if (certain >= wanted || certain - known_certain <= wanted / 1000) break;
    known_certain = certain;
    threshold = others / (wanted - certain);
  }
  return threshold;
}

}  // namespace hornbeam
