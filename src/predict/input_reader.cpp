#include "predict/input_reader.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "compute/staging.h"

namespace hornbeam {
namespace {

// Bounds the dense copy of sparse rows.
constexpr int64_t kDenseCells = int64_t{1} << 22;

// What to do to one table, by the positions of its own columns.
struct ReadingPlan {
  int32_t columns;
  InputRules rules;
  std::vector<bool> holds_codes;  // which no marker applies to; may be empty

  void mark_missing(ColumnView& view) const {
    if (rules.missing && is_missing(view.missing)) view.missing = *rules.missing;
  }

  // `view` lies on the host if the column is ranked.
  float value_at(int32_t column, const ColumnView& view, int64_t index) const {
    const float value = view.at(index);
    const RankedColumn* ranked = rules.find_ranked(column);
    return ranked == nullptr || is_missing(value) ? value
                                                  : ranked->rank_of(exact_value(view, index));
  }
};

Batch read_dense(const ReadingPlan& plan, Batch batch) {
  for (int32_t column = 0; column < plan.columns; ++column) {
    if (plan.holds_codes.empty() || !plan.holds_codes[column]) {
      plan.mark_missing(batch.columns[column]);
    }
  }
  for (const RankedColumn& ranked : plan.rules.ranked) {
    ColumnView& view = batch.columns[ranked.column];
    const Batch source = batch_on(host_memory(), {batch.memory, batch.rows, {view}});
    Buffer<float> ranks(host_memory(), batch.rows);
    for (int64_t row = 0; row < batch.rows; ++row) {
      ranks.data()[row] = plan.value_at(ranked.column, source.columns.front(), row);
    }
    ranks = ranks.on(*batch.memory);
    view = {{ranks.data(), sizeof(float)}};
    batch.owners.push_back(ranks.owner());
  }
  return batch;
}

Batch read_sparse(const ReadingPlan& plan, Batch batch) {
  plan.mark_missing(batch.sparse.value().entries);
  if (plan.rules.ranked.empty()) return batch;
  batch = batch_on(host_memory(), batch);
  SparseView& sparse = batch.sparse.value();
  const auto [first, end] = entry_span(batch);
  const Buffer<float> values(host_memory(), end);
  for (int64_t entry = first; entry < end; ++entry) {
    values.data()[entry] = plan.value_at(sparse.columns[entry], sparse.entries, entry);
  }
  sparse.entries = {{values.data(), sizeof(float)}};
  batch.owners.push_back(values.owner());
  return batch;
}

Batch with_zeros(const ReadingPlan& plan, const Batch& given) {
  const Batch batch = batch_on(host_memory(), given);
  SparseView sparse = batch.sparse.value();
  plan.mark_missing(sparse.entries);
  const float zero = 0;
  const ColumnView absent{.values = {&zero}, .missing = sparse.entries.missing};
  const Buffer<float> planes(host_memory(), batch.rows * plan.columns);
  for (int32_t column = 0; column < plan.columns; ++column) {
    std::fill_n(planes.data() + column * batch.rows, batch.rows, plan.value_at(column, absent, 0));
  }
  for (int64_t row = 0; row < batch.rows; ++row) {
    for (int64_t entry = sparse.row_starts[row]; entry < sparse.row_starts[row + 1]; ++entry) {
      const int32_t column = sparse.columns[entry];
      planes.data()[column * batch.rows + row] = plan.value_at(column, sparse.entries, entry);
    }
  }
  return view_planes(planes, batch.rows, plan.columns);
}

// A batch that is made only when a pass reaches it, from one in memory or in a file.
class DeferredBatch final : public BatchBacking {
 public:
  using Step = std::function<Batch(const Batch&)>;

  DeferredBatch(Batch source, Step step) : source_(std::move(source)), step_(std::move(step)) {}

  static Batch of(Batch source, int64_t rows, bool is_sparse, Step step) {
    return {.rows = rows,
            .sparse = is_sparse ? std::make_optional<SparseView>() : std::nullopt,
            .backing = std::make_shared<DeferredBatch>(std::move(source), std::move(step))};
  }

  int64_t entries() const override { return source_.backing ? source_.backing->entries() : 0; }

  void prefetch() const override {
    if (source_.backing) source_.backing->prefetch();
  }

  Batch load() const override { return step_(source_.backing ? source_.backing->load() : source_); }

 private:
  Batch source_;
  Step step_;
};

void append_read(const std::shared_ptr<const ReadingPlan>& plan, const Batch& batch,
                 std::vector<Batch>& batches) {
  const bool is_sparse = batch.sparse.has_value();
  // Where zero is the marker, an absent entry means the same whether it is missing or zero.
  if (is_sparse && plan->rules.absent_is_zero && plan->rules.missing != 0.0F) {
    const int64_t step = ceil_div<int64_t>(kDenseCells, plan->columns);
    for (int64_t first = 0; first < batch.rows; first += step) {
      const int64_t rows = lesser(step, batch.rows - first);
      batches.push_back(DeferredBatch::of(batch, rows, false, [=](const Batch& loaded) {
        return with_zeros(*plan, loaded.slice(first, rows));
      }));
    }
    return;
  }
  const auto read = [=](const Batch& loaded) {
    return is_sparse ? read_sparse(*plan, loaded) : read_dense(*plan, loaded);
  };
  batches.push_back(batch.backing ? DeferredBatch::of(batch, batch.rows, is_sparse, read)
                                  : read(batch));
}

std::vector<bool> columns_with_dictionaries(const Schema& schema) {
  std::vector<bool> has_one;
  has_one.reserve(schema.categories.size());
  for (const Categories& categories : schema.categories) has_one.push_back(categories.size() > 0);
  return has_one;
}

}  // namespace

InputReader::InputReader(InputRules rules, const Schema& model)
    : rules_(std::move(rules)),
      names_{model.columns, rules_.empty() ? std::vector<std::string>() : model.names},
      has_dictionary_(columns_with_dictionaries(model)) {}

Table InputReader::read(const Table& table, bool by_name) const {
  const Schema& given = table.schema;
  const auto plan = std::make_shared<ReadingPlan>(
      ReadingPlan{given.columns, {rules_.missing, rules_.absent_is_zero}});
  Table result{given};
  if (table.is_sparse() && rules_.absent_is_zero && given.names.empty() && given.types.empty()) {
    // The columns that sparse data stops short of are zeros too.
    result.schema.columns = plan->columns = greater(given.columns, names_.columns);
  }
  if (rules_.missing || !rules_.ranked.empty()) {
    const std::vector<int32_t> positions =
        match_schema(names_, {plan->columns, given.names}, {by_name, table.is_sparse()}).columns;
    plan->holds_codes = columns_with_dictionaries(given);
    plan->holds_codes.resize(plan->columns);
    for (int32_t column = 0; column < names_.columns; ++column) {
      const int32_t position = positions[column];
      if (position < 0) continue;
      if (has_dictionary(column)) plan->holds_codes[position] = true;
      if (const RankedColumn* ranked = rules_.find_ranked(column)) {
        plan->rules.ranked.push_back({position, ranked->edges});
      }
    }
    std::ranges::sort(plan->rules.ranked, {}, &RankedColumn::column);
  }
  for (const Batch& batch : table.batches) append_read(plan, batch, result.batches);
  return result;
}

void refuse_rounded_values(const InputRules& rules, const Schema& model, const char* holder) {
  if (rules.ranked.empty()) return;
  throw InputError("the model tells apart values of ", model.describe(rules.ranked.front().column),
                   " that float32 merges, but ", holder,
                   " holds only float32: pass the array or frame itself, as to inplace_predict");
}

double exact_value(const ColumnView& view, int64_t row) {
  const float rounded = view.at(row);
  return is_missing(rounded) || view.recode != nullptr ? rounded : view.values.at<double>(row);
}

}  // namespace hornbeam
