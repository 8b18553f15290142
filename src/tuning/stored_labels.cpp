#include "tuning/stored_labels.h"

#include <algorithm>
#include <set>

#include "base/caller.h"
#include "ingest/copy.h"
#include "tuning/outliers.h"
#include "tuning/rescaling.h"

namespace hornbeam {
namespace {

// The sample's labels, with the farthest of all ranks' in place of its own. Absent if there are no
// outliers among them.
std::optional<Outliers> outliers_in(const Buffer<float>& planes, int64_t rows, int32_t target,
                                    std::span<const double> sample, Communicator& group) {
  constexpr size_t kFarthest = 32;
  const double median = MedianSpread(sample).median;
  std::multiset<std::pair<double, double>> farthest;  // each with its distance first
  const auto consider = [&](double label) {
    const std::pair entry(std::abs(label - median), label);
    if (farthest.size() == kFarthest && entry <= *farthest.begin()) return;
    farthest.insert(entry);
    if (farthest.size() > kFarthest) farthest.erase(farthest.begin());
  };
  in_steps(rows, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) consider(planes.data()[target * rows + row]);
  });
  std::vector<double> values;
  for (const auto& [distance, label] : std::exchange(farthest, {})) values.push_back(label);
  std::ranges::for_each(group.gather<double>(values), consider);
  values.clear();
  for (const auto& [distance, label] : farthest) values.push_back(label);
  std::ranges::copy_if(sample, back_inserter(values), [&](double label) {
    return std::abs(label - median) < farthest.begin()->first;
  });
  return find_outliers({std::ssize(values), 1, values});
}

}  // namespace

StoredLabels::StoredLabels(const MatrixContent& content, Labels& sample, const FitCall& call)
    : threads_(call.environment.threads), changes_(sample.targets) {
  if (call.params.traits().scaling == Scaling::kFixed || sample.has_base_margins()) return;
  if (may_move_origin(call.params)) scale_.emplace(sample, call.params, Scaling::kLocation, false);
  const BudgetScope scope(content.paging.budget);
  const Buffer<float> planes = content.fields.floats("label").planes.on(host_memory());
  bool moves = false;
  for (int32_t target = 0; target < sample.targets; ++target) {
    Change& change = changes_[target];
    change.origin = scale_ ? scale_->origin(target) : 0;
    moves |= change.origin != 0;
    if (const auto found =
            outliers_in(planes, content.fields.rows(), target, sample.of_target(target),
                        call.with_group().communicator())) {
      std::tie(change.low, change.high) = std::pair(std::ranges::min(found->clipped.values),
                                                    std::ranges::max(found->clipped.values));
      clips_ = true;
      warn(join_text(found->rows.size(),
                     " of the labels lie far beyond all others, so training counts them as the "
                     "nearest ordinary one"));
    }
    for (double& label : std::span(sample.values).subspan(target * sample.rows, sample.rows))
      label = change.of(label, true);
  }
  if (!moves) scale_.reset();
}

Matrix& StoredLabels::changed(Matrix& matrix, bool is_training) {
  MatrixContent content = *matrix.content();
  const FloatField given = content.fields.floats("label");
  if (!(scale_ || (clips_ && is_training)) || given.columns != std::ssize(changes_) ||
      given.rows == 0)
    return matrix;
  const BudgetScope scope(content.paging.budget);
  const Buffer<float> labels = given.planes.on(host_memory());
  const Buffer<float> planes(host_memory(), labels.size());
  in_steps(planes.size(), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at)
      planes.data()[at] =
          static_cast<float>(changes_[at / given.rows].of(labels.data()[at], is_training));
  });
  const Table table{{given.columns}, {view_planes(planes, given.rows, given.columns)}};
  FieldCollector collector(threads_);
  collector.add({{"label", &table}}, given.rows);
  content.fields = collector.replace_in(content.fields, content.schema.columns);
  return *matrices_.emplace_back(std::make_unique<Matrix>(std::move(content)));
}

void StoredLabels::restore(Model& model) const {
  if (scale_) scale_->restore(model);
}

}  // namespace hornbeam
