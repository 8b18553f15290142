#include "predict/input_reader.h"

#include <algorithm>
#include <utility>

#include "base/threads.h"
#include "compute/staging.h"

namespace hornbeam {
namespace {

// Bounds the dense copy of sparse rows.
constexpr int64_t kDenseCells = int64_t{1} << 22;

// So few rows that all their columns stay in the cache, if the array is laid out by rows.
constexpr int64_t kRowsInBlock = 512;
constexpr int64_t kCellsInTask = int64_t{1} << 16;

bool fits_float32(ValueType type) {
  return type == ValueType::kFloat32 || (type >= ValueType::kInt8 && type <= ValueType::kUInt16);
}

// A column whose values count at their full precision. It is either ranked or rounded.
struct ExactColumn {
  int32_t position;
  const RankedColumn* ranked = nullptr;
  const EdgeRounder* rounder = nullptr;

  bool changes(const ColumnView& view) const {
    return ranked != nullptr || (view.recode == nullptr && !fits_float32(view.values.type));
  }

  // `view` lies on the host.
  float value_at(const ColumnView& view, int64_t index) const {
    const float value = view.at(index);
    if (is_missing(value)) return value;
    if (ranked != nullptr) return ranked->rank_of(exact_value(view, index));
    return rounder->may_move(value) ? rounder->round(exact_value(view, index)) : value;
  }
};

// What to do to one table, by the positions of its own columns.
struct ReadingPlan {
  int32_t columns;
  InputRules rules;  // the marker, and the reading of absent entries
  int threads;
  std::vector<bool> holds_codes;      // which no marker applies to; may be empty
  std::vector<ExactColumn> exact;     // by ascending position
  std::shared_ptr<const void> owner;  // of what `exact` points to

  bool is_spared(int32_t column) const {
    return column < std::ssize(holds_codes) && holds_codes[column];
  }

  void mark_missing(ColumnView& view) const {
    if (rules.missing && is_missing(view.missing)) view.missing = *rules.missing;
  }

  // `view` lies on the host if the column is among the exact ones.
  float value_at(int32_t column, const ColumnView& view, int64_t index) const {
    const auto found = std::ranges::lower_bound(exact, column, {}, &ExactColumn::position);
    return found != exact.end() && found->position == column ? found->value_at(view, index)
                                                             : view.at(index);
  }
};

// A plane of values for each of `columns`, from the batch's column of the same index.
Buffer<float> read_exactly(const std::vector<ExactColumn>& columns, const Batch& batch,
                           int threads) {
  const Buffer<float> planes(host_memory(), batch.rows * std::ssize(columns));
  const int64_t grain = greater(kRowsInBlock, kCellsInTask / std::ssize(columns));
  Threads(threads).run_ranges(batch.rows, grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t first = begin; first < end; first += kRowsInBlock) {
      const int64_t last = lesser(end, first + kRowsInBlock);
      for (int64_t index = 0; index < std::ssize(columns); ++index) {
        const ExactColumn column = columns[index];
        const ColumnView view = batch.columns[index];
        float* const plane = planes.data() + index * batch.rows;
        for (int64_t row = first; row < last; ++row) plane[row] = column.value_at(view, row);
      }
    }
  });
  return planes;
}

Batch read_dense(const ReadingPlan& plan, Batch batch) {
  for (int32_t column = 0; column < plan.columns; ++column) {
    if (!plan.is_spared(column)) plan.mark_missing(batch.columns[column]);
  }
  std::vector<ExactColumn> changed;
  Batch source{batch.memory, batch.rows};
  for (const ExactColumn& column : plan.exact) {
    if (!column.changes(batch.columns[column.position])) continue;
    changed.push_back(column);
    source.columns.push_back(batch.columns[column.position]);
  }
  if (changed.empty()) return batch;
  const Buffer<float> planes =
      read_exactly(changed, batch_on(host_memory(), source), plan.threads).on(*batch.memory);
  for (int64_t index = 0; const ExactColumn& column : changed) {
    batch.columns[column.position] = {{planes.data() + index++ * batch.rows, sizeof(float)}};
  }
  batch.owners.push_back(planes.owner());
  return batch;
}

Batch read_sparse(const ReadingPlan& plan, Batch batch) {
  plan.mark_missing(batch.sparse.value().entries);
  const auto changes = [&](const ExactColumn& each) { return each.changes(batch.sparse->entries); };
  if (std::ranges::none_of(plan.exact, changes)) return batch;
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
  const SparseView& sparse = batch.sparse.value();
  ColumnView marked = sparse.entries;
  plan.mark_missing(marked);
  const auto entries_of = [&](int32_t column) -> const ColumnView& {
    return plan.is_spared(column) ? sparse.entries : marked;
  };
  const float zero = 0;
  const Buffer<float> planes(host_memory(), batch.rows * plan.columns);
  for (int32_t column = 0; column < plan.columns; ++column) {
    const ColumnView absent{.values = {&zero}, .missing = entries_of(column).missing};
    std::fill_n(planes.data() + column * batch.rows, batch.rows, plan.value_at(column, absent, 0));
  }
  for (int64_t row = 0; row < batch.rows; ++row) {
    for (int64_t entry = sparse.row_starts[row]; entry < sparse.row_starts[row + 1]; ++entry) {
      const int32_t column = sparse.columns[entry];
      planes.data()[column * batch.rows + row] = plan.value_at(column, entries_of(column), entry);
    }
  }
  return view_planes(planes, batch.rows, plan.columns);
}

void append_read(const std::shared_ptr<const ReadingPlan>& plan, const Batch& batch,
                 std::vector<Batch>& batches) {
  const bool is_sparse = batch.sparse.has_value();
  // Where zero is the marker, an absent entry means the same whether it is missing or zero,
  // unless it is a category's code.
  const bool zeros_count =
      plan->rules.missing != 0.0F || std::ranges::count(plan->holds_codes, true) > 0;
  if (is_sparse && plan->rules.absent_is_zero && zeros_count) {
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

struct InputReader::Shared {
  InputRules rules;
  std::vector<EdgeRounder> rounders;  // one for each rounded column
};

InputReader::InputReader(InputRules rules, const Schema& model)
    : missing_(rules.missing),
      names_{model.columns, rules.empty() ? std::vector<std::string>() : model.names},
      has_dictionary_(dictionary_flags(model)) {
  std::vector<EdgeRounder> rounders(rules.rounded.begin(), rules.rounded.end());
  shared_ = std::make_shared<const Shared>(Shared{std::move(rules), std::move(rounders)});
}

const InputRules& InputReader::rules() const { return shared_->rules; }

Table InputReader::read(const Table& table, bool by_name, int threads) const {
  const Schema& given = table.schema;
  const InputRules& rules = shared_->rules;
  const auto plan =
      std::make_shared<ReadingPlan>(ReadingPlan{.columns = given.columns,
                                                .rules = {rules.missing, rules.absent_is_zero},
                                                .threads = threads,
                                                .owner = shared_});
  Table result{given};
  if (table.is_sparse() && rules.absent_is_zero && given.names.empty() && given.types.empty()) {
    // The columns that sparse data stops short of are zeros too.
    result.schema.columns = plan->columns = greater(given.columns, names_.columns);
  }
  if (rules.missing || !rules.ranked.empty() || !rules.rounded.empty()) {
    const SchemaMatch match =
        match_schema(names_, {plan->columns, given.names}, {by_name, table.is_sparse()});
    plan->holds_codes = dictionary_flags(given);
    for (int32_t column = 0; column < std::ssize(has_dictionary_); ++column) {
      if (!has_dictionary_[column] || match.position_of(column) < 0) continue;
      plan->holds_codes.resize(plan->columns);
      plan->holds_codes[match.position_of(column)] = true;
    }
    for (const RankedColumn& ranked : rules.ranked) {
      plan->exact.push_back({match.position_of(ranked.column), &ranked});
    }
    for (size_t index = 0; const RoundedColumn& rounded : rules.rounded) {
      plan->exact.push_back(
          {match.position_of(rounded.column), nullptr, &shared_->rounders[index++]});
    }
    std::erase_if(plan->exact, [](const ExactColumn& each) { return each.position < 0; });
    std::ranges::sort(plan->exact, {}, &ExactColumn::position);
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

}  // namespace hornbeam
