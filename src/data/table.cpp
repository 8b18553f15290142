#include "data/table.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/budget.h"
#include "base/caller.h"
#include "base/threads.h"

namespace hornbeam {
namespace {

// Whether check_sparse_rows would pass these rows. Its long loop has no branches.
bool rows_are_sound(const SparseView& sparse, int64_t begin, int64_t end, int32_t columns,
                    int64_t entries) {
  const int64_t* starts = sparse.row_starts;
  const int32_t* numbers = sparse.columns;
  if (starts[begin] < 0 || starts[end] > entries) return false;
  if (!std::is_sorted(starts + begin, starts + end + 1)) return false;
  if (starts[end] - starts[begin] > INT32_MAX) return false;
  int32_t descents = 0;
  for (int64_t entry = starts[begin] + 1; entry < starts[end]; ++entry) {
    descents += numbers[entry] <= numbers[entry - 1] ? 1 : 0;
  }
  // Only a row's first entry may descend, so its first and last bound the others.
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = starts[row];
    if (first == starts[row + 1]) continue;
    if (numbers[first] < 0 || numbers[starts[row + 1] - 1] >= columns) return false;
    descents -= first > starts[begin] && numbers[first] <= numbers[first - 1] ? 1 : 0;
  }
  return descents == 0;
}

class DeferredBacking final : public BatchBacking {
 public:
  DeferredBacking(Batch source, BatchStep step)
      : source_(std::move(source)), step_(std::move(step)) {}

  int64_t entries() const override { return source_.backing ? source_.backing->entries() : 0; }

  void prefetch() const override {
    if (source_.backing) source_.backing->prefetch();
  }

  Batch load() const override { return step_(source_.backing ? source_.backing->load() : source_); }

 private:
  Batch source_;
  BatchStep step_;
};

}  // namespace

Batch Batch::slice(int64_t first, int64_t count) const {
  Batch part = *this;
  part.rows = count;
  for (ColumnView& column : part.columns) column = column.from_row(first);
  if (part.sparse) part.sparse->row_starts += first;
  return part;
}

int64_t Table::rows() const {
  int64_t total = 0;
  for (const Batch& batch : batches) total += batch.rows;
  return total;
}

void Table::for_each_batch(const std::function<void(const Batch&)>& use) const {
  for (size_t number = 0; number < batches.size(); ++number) {
    if (!batches[number].backing) {
      use(batches[number]);
      continue;
    }
    const Batch loaded = batches[number].backing->load();
    batches[(number + 1) % batches.size()].backing->prefetch();
    use(loaded);
    end_step();
    poll_interrupt();
  }
}

Batch dense_batch(Memory& memory, ArrayView first_column, int64_t rows, int32_t columns,
                  int64_t column_stride, float missing) {
  Batch batch{.memory = &memory, .rows = rows};
  batch.columns.assign(columns, {.values = first_column, .missing = missing});
  for (int32_t column = 0; column < columns; ++column) {
    batch.columns[column].values.data = first_column.address(0) + column * column_stride;
  }
  return batch;
}

Batch view_planes(const Buffer<float>& planes, int64_t rows, int32_t columns) {
  Batch batch = dense_batch(planes.memory(), {planes.data(), sizeof(float)}, rows, columns,
                            rows * static_cast<int64_t>(sizeof(float)), missing_value());
  batch.owners.push_back(planes.owner());
  return batch;
}

std::vector<int32_t> composed_codes(const ColumnView& view, const std::vector<int32_t>& codes) {
  if (view.recode == nullptr) return codes;
  std::vector<int32_t> composed(view.recode, view.recode + view.recode_size);
  for (int32_t& code : composed) {
    code = code >= 0 && std::cmp_less(code, codes.size()) ? codes[code] : -1;
  }
  return composed;
}

void check_sparse_rows(const Batch& batch, int32_t columns, int64_t entries, int threads) {
  const SparseView& sparse = batch.sparse.value();
  std::atomic<bool> sound = true;
  Threads(threads).run_ranges(batch.rows, 2048, [&](int64_t begin, int64_t end, int) {
    if (sound && !rows_are_sound(sparse, begin, end, columns, entries)) sound = false;
  });
  if (sound) return;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const int64_t begin = sparse.row_starts[row];
    const int64_t end = sparse.row_starts[row + 1];
    if (begin < 0 || end < begin || end > entries) {
      throw InputError("sparse row ", row, " runs from entry ", begin, " to ", end,
                       ", but there are ", entries, " entries");
    }
    int32_t previous = -1;
    for (int64_t entry = begin; entry < end; ++entry) {
      const int32_t column = sparse.columns[entry];
      if (column < 0 || column >= columns) {
        throw InputError("sparse row ", row, " has an entry in column ", column, ", but there are ",
                         columns, " columns");
      }
      if (column <= previous) {
        throw InputError("sparse row ", row, " has column ", column, " after column ", previous);
      }
      previous = column;
    }
  }
}

Batch deferred_batch(Batch source, int64_t rows, bool is_sparse, BatchStep step) {
  return {.rows = rows,
          .sparse = is_sparse ? std::make_optional<SparseView>() : std::nullopt,
          .backing = std::make_shared<DeferredBacking>(std::move(source), std::move(step))};
}

Batch stepped_batch(Batch source, BatchStep step) {
  if (!source.backing) return step(std::move(source));
  source.backing = std::make_shared<DeferredBacking>(source, std::move(step));
  return source;
}

}  // namespace hornbeam
