#include "train/linear_updater.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/caller.h"
#include "base/orders.h"
#include "predict/linear_scorer.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// Calls visit(row, column, value) for each present value of a table on the host, row by row.
template <class Visit>
void for_each_entry(const Table& table, const Visit& visit) {
  const std::vector<int32_t> all =
      numbers_below<int32_t>(table.is_sparse() ? 0 : table.schema.columns);
  int64_t row = 0;
  table.for_each_batch([&](const Batch& batch) {
    const BatchView view{batch.rows, batch.columns.data(), batch.sparse.value_or(SparseView())};
    for (int64_t own = 0; own < batch.rows; ++own, ++row) {
      if (row % 4096 == 0) poll_interrupt();
      view.for_each_value(own, all.data(), std::ssize(all),
                          [&](int32_t column, float value) { visit(row, column, value); });
    }
  });
}

}  // namespace

// One output's round.
class LinearUpdater::Descent {
 public:
  Descent(const LinearUpdater& updater, const Params& params, GradientPair* pairs, float* weights,
          int64_t stride)
      : context_(updater.context_),
        pairs_(pairs),
        weights_(weights),
        stride_(stride),
        rate_(params.linear_learning_rate),
        alpha_(params.reg_alpha * updater.total_weight_),
        lambda_(params.linear_lambda * updater.total_weight_) {}

  // The change of the column's weight that minimises the penalised quadratic.
  double best_change(const Column& column, bool is_penalised = true) const {
    const auto derivative = [&](bool is_second) {
      return sum_over_group(context_, WeightDerivativeTerms{column.entries, pairs_, is_second},
                            column.count);
    };
    double gradient = derivative(false);
    double hessian = derivative(true);
    if (!std::isfinite(gradient + hessian))
      throw InputError("a gradient or hessian is NaN or infinite");
    if (hessian == 0) return 0;
    if (!is_penalised) return -gradient / hessian;
    const double weight = weights_[column.number * stride_];
    gradient += lambda_ * weight;
    hessian += lambda_;
    if (weight - gradient / hessian >= 0) return greater(-(gradient + alpha_) / hessian, -weight);
    return lesser(-(gradient - alpha_) / hessian, -weight);
  }

  void update(const Column& column, bool is_penalised = true) {
    poll_interrupt();
    const auto change = static_cast<float>(rate_ * best_change(column, is_penalised));
    if (change == 0) return;
    float& weight = weights_[column.number * stride_];
    weight += change;
    if (!std::isfinite(weight)) {
      throw InputError(
          "a weight of the linear model has overflowed: lower learning_rate, or rescale the "
          "columns");
    }
    context_.arrays().run(ShiftGradients{column.entries, pairs_, change}, column.count);
  }

  // The positions of the columns, by descending size of their best changes.
  std::vector<int64_t> most_promising(std::span<const Column> columns) const {
    std::vector<double> sizes(columns.size());
    std::ranges::transform(columns, sizes.begin(),
                           [&](const Column& column) { return std::abs(best_change(column)); });
    std::vector<int64_t> order = numbers_below<int64_t>(std::ssize(columns));
    std::ranges::stable_sort(order, std::greater(), [&](int64_t at) { return sizes[at]; });
    return order;
  }

 private:
  const Context& context_;
  GradientPair* pairs_;
  float* weights_;
  int64_t stride_;
  double rate_;
  double alpha_;
  double lambda_;
};

LinearUpdater::LinearUpdater(const Context& context, const Model& model, Rows rows,
                             const Translation& to_data, const RowFields& fields)
    : context_(context), rows_(fields.rows), total_weight_(total_weight(context, fields)) {
  const Table table = move_copied_table(values_for_linear_model(rows), host_memory());
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    if (!model.schema.is_categorical(column)) continue;
    throw InputError("gblinear takes only numbers, but ", model.schema.describe(column),
                     " has categories: encode them one-hot");
  }
  if (context.group.max_of(rows_) > UINT32_MAX)
    throw InputError("gblinear takes at most ", UINT32_MAX, " rows on a worker");
  std::vector<int64_t> counts(greater(table.schema.columns, model.schema.columns));
  for_each_entry(table, [&](int64_t, int32_t column, float) { ++counts[column]; });

  // A column that has every row needs no row numbers.
  std::vector<int64_t> value_ends(counts.size());
  std::vector<int64_t> row_ends(counts.size());
  int64_t value_count = 0;
  int64_t row_count = 0;
  for (size_t column = 0; column < counts.size(); ++column) {
    value_ends[column] = std::exchange(value_count, value_count + counts[column]);
    row_ends[column] =
        std::exchange(row_count, row_count + (counts[column] < rows_ ? counts[column] : 0));
  }
  const Buffer<float> values(host_memory(), value_count);
  const Buffer<uint32_t> row_numbers(host_memory(), row_count);
  for_each_entry(table, [&](int64_t row, int32_t column, float value) {
    values.data()[value_ends[column]++] = as_feature(value);
    if (counts[column] < rows_) row_numbers.data()[row_ends[column]++] = static_cast<uint32_t>(row);
  });
  values_ = values.on(context.memory());
  row_numbers_ = row_numbers.on(context.memory());

  const auto position_of = [&](int32_t column) {
    return to_data ? to_data->position_of(column) : column;
  };
  std::vector<int64_t> everywhere(model.schema.columns);
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    if (position_of(column) >= 0) everywhere[column] = counts[position_of(column)];
  }
  context.group.sum(everywhere);
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    if (everywhere[column] == 0) continue;
    Column& added = columns_.emplace_back(Column{column, {}, 0});
    const int32_t at = position_of(column);
    if (at < 0) continue;
    added.count = counts[at];
    added.entries = {
        added.count < rows_ ? row_numbers_.data() + row_ends[at] - added.count : nullptr,
        values_.data() + value_ends[at] - added.count};
  }
}

std::vector<float> LinearUpdater::next_weights(const Params& params, const Model& model,
                                               GradientPair* gradients) const {
  const std::string& selector = params.feature_selector;
  const bool is_ranked = selector == "greedy" || selector == "thrifty";
  const int64_t count = std::ssize(columns_);
  const int64_t steps =
      is_ranked && params.top_k > 0 ? lesser<int64_t>(params.top_k, count) : count;
  const RandomKey key = RandomKey(params.seed, Draw::kTreeColumns).child(model.rounds());
  std::vector<int64_t> order =
      selector == "shuffle" ? shuffled_numbers(count, key) : numbers_below<int64_t>(count);
  for (int64_t step = 0; selector == "random" && step < count; ++step) {
    order[step] = static_cast<int64_t>(key.child(step).uniform() * static_cast<double>(count));
  }
  std::vector<float> weights = model.linear_weights;
  for (int32_t output = 0; output < model.outputs(); ++output) {
    Descent descent(*this, params, gradients + output * rows_, weights.data() + output,
                    model.outputs());
    descent.update({model.schema.columns, {}, rows_}, false);
    if (selector == "thrifty") order = descent.most_promising(columns_);
    for (int64_t step = 0; step < steps; ++step) {
      descent.update(
          columns_[selector == "greedy" ? descent.most_promising(columns_).front() : order[step]]);
    }
  }
  // Such a round is dropped, and so is each later one, which starts from the same weights.
  const auto is_near = [&](float first, float second) {
    return std::abs(first - second) <= params.tolerance;
  };
  return std::ranges::equal(weights, model.linear_weights, is_near) ? model.linear_weights
                                                                    : weights;
}

}  // namespace hornbeam
