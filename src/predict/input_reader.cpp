#include "predict/input_reader.h"

#include <algorithm>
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

void append_read(const std::shared_ptr<const ReadingPlan>& plan, const Batch& batch,
                 std::vector<Batch>& batches) {
  const bool is_sparse = batch.sparse.has_value();
  // Where zero is the marker, an absent entry means the same whether it is missing or zero.
  if (is_sparse && plan->rules.absent_is_zero && plan->rules.missing != 0.0F) {
    const int64_t step = ceil_div<int64_t>(kDenseCells, plan->columns);
    for (int64_t first = 0; first < batch.rows; first += step) {
      const int64_t rows = lesser(step, batch.rows - first);
      batches.push_back(deferred_batch(batch, rows, false, [=](const Batch& loaded) {
        return with_zeros(*plan, loaded.slice(first, rows));
      }));
    }
    return;
  }
  batches.push_back(stepped_batch(batch, [=](Batch loaded) {
    return (is_sparse ? read_sparse : read_dense)(*plan, std::move(loaded));
  }));
}

std::vector<bool> dictionary_flags(const Schema& schema) {
  std::vector<bool> has_one;
  has_one.reserve(schema.categories.size());
  for (const Categories& categories : schema.categories) has_one.push_back(categories.size() > 0);
  return has_one;
}

}  // namespace

InputReader::InputReader(InputRules rules, const Schema& model)
    : rules_(std::move(rules)),
      names_{model.columns, rules_.empty() ? std::vector<std::string>() : model.names},
      has_dictionary_(dictionary_flags(model)) {}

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
    const SchemaMatch match =
        match_schema(names_, {plan->columns, given.names}, {by_name, table.is_sparse()});
    plan->holds_codes = dictionary_flags(given);
    for (int32_t column = 0; column < std::ssize(has_dictionary_); ++column) {
      if (!has_dictionary_[column] || match.position_of(column) < 0) continue;
      plan->holds_codes.resize(plan->columns);
      plan->holds_codes[match.position_of(column)] = true;
    }
    for (const RankedColumn& ranked : rules_.ranked) {
      const int32_t position = match.position_of(ranked.column);
      if (position >= 0) plan->rules.ranked.push_back({position, ranked.edges});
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
