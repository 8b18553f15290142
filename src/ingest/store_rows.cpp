#include "ingest/store_rows.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "base/caller.h"
#include "compute/staging.h"
#include "ingest/copy.h"

namespace hornbeam {
namespace {

// A page ends when it has either many. Only a page of one row may have more entries.
struct PagePlan {
  int64_t rows;
  int64_t entries = 0;
};

struct SparseShape {
  double entries_per_row;  // on average
  int64_t entry_bytes;
};

PagePlan plan_pages(int64_t most_rows, int64_t row_bytes, std::optional<SparseShape> sparse) {
  // With this much to spare, rows of even length fill their pages.
  const double entries = sparse ? 1.25 * sparse->entries_per_row + 1 : 0;
  const double sparse_bytes = sparse ? 8 + entries * static_cast<double>(sparse->entry_bytes) : 0;
  int64_t rows = Budget::current()->page_rows(static_cast<double>(row_bytes) + sparse_bytes);
  if (rows > Page::kRowMultiple) rows -= rows % Page::kRowMultiple;
  return {clamped<int64_t>(most_rows, 1, rows),
          static_cast<int64_t>(entries * static_cast<double>(rows))};
}

double per_row(int64_t total, int64_t rows) {
  return static_cast<double>(total) / static_cast<double>(greater<int64_t>(rows, 1));
}

// How many of these rows, but at least one, have no more than `entries` entries together.
int64_t rows_within(Memory& memory, const int64_t* row_starts, int64_t rows, int64_t entries) {
  const auto start_of = [&](int64_t row) {
    int64_t start = 0;
    memory.copy(&start, row_starts + row, sizeof start);
    return start;
  };
  const int64_t end = start_of(0) + entries;
  if (start_of(rows) <= end) return rows;
  int64_t fitting = 1;
  while (rows - fitting > 1) {
    const int64_t middle = (fitting + rows) / 2;
    (start_of(middle) <= end ? fitting : rows) = middle;
  }
  return fitting;
}

// Where the next rows go in the page that is being filled.
struct PagePlace {
  int64_t row = 0;
  int64_t entry = 0;
  int64_t room = 0;  // the entries that the page must be able to hold; grows only while it is empty
};

// Calls add(rows, place), which returns how many entries it added, until a page is full, and then
// store(place). A row adds at most `longest_row` entries.
template <class Add, class Store>
void fill_pages(Memory& memory, const RowSource& source, PagePlan plan, int64_t longest_row,
                const Add& add, const Store& store) {
  constexpr int64_t kSlicesPerPage = 8;
  const int64_t slice_entries = plan.entries / kSlicesPerPage;
  PagePlace place;
  const auto end_page = [&] {
    if (place.row > 0) store(std::exchange(place, {}));
  };
  source.read(memory, [&](const Batch& batch, int64_t /*first_row*/) {
    for (int64_t done = 0; done < batch.rows;) {
      int64_t count = lesser(batch.rows - done, plan.rows - place.row);
      if (longest_row > 0) {
        count = batch.sparse
                    ? rows_within(memory, batch.sparse->row_starts + done, count, slice_entries)
                    : clamped<int64_t>(slice_entries / longest_row, 1, count);
      }
      const Batch slice = batch.slice(done, count);
      int64_t most_entries = count * longest_row;
      if (batch.sparse) {
        const auto [first, end] = entry_span(slice);
        most_entries = lesser(most_entries, end - first);
      }
      if (place.entry + most_entries > plan.entries) end_page();
      place.room = greater(lesser(plan.entries, plan.rows * longest_row), most_entries);
      place.entry += add(slice, place);
      place.row += count;
      done += count;
      if (place.row == plan.rows) end_page();
      end_step();
      poll_interrupt();
    }
  });
  end_page();
}

std::vector<StoredPage> store_dense_rows(BlockFile& file, Backend& backend, const RowSource& source,
                                         int64_t most_rows) {
  const int64_t columns = source.schema.columns;
  const PagePlan plan = plan_pages(most_rows, columns * 4, std::nullopt);
  const Buffer<float> planes(backend.memory(), plan.rows * columns, Residence::kResident);
  int64_t rows_left = source.rows;
  const auto add = [&](const Batch& rows, PagePlace place) {
    backend.copy_columns(rows, planes.data() + place.row, lesser(plan.rows, rows_left));
    return 0;
  };
  std::vector<StoredPage> pages;
  fill_pages(backend.memory(), source, plan, 0, add, [&](PagePlace end) {
    pages.push_back(
        store_planes(file, backend.memory(), planes.data(), end.row, source.schema.columns));
    rows_left -= end.row;
  });
  file.flush();
  return pages;
}

std::vector<StoredPage> store_sparse_rows(BlockFile& file, Backend& backend,
                                          const RowSource& source, int64_t most_rows) {
  Memory& memory = backend.memory();
  const PagePlan plan =
      plan_pages(most_rows, 0, {{per_row(source.entries.value_or(0), source.rows), 8}});
  const Buffer<int64_t> row_starts(memory, plan.rows + 1, Residence::kResident);
  Buffer<int32_t> columns;
  Buffer<float> values;
  const auto add = [&](const Batch& rows, PagePlace place) {
    columns.ensure(memory, place.room, Residence::kResident);
    values.ensure(memory, place.room, Residence::kResident);
    return copy_sparse_rows(backend, rows, row_starts.data() + place.row, place.entry,
                            columns.data(), values.data());
  };
  std::vector<StoredPage> pages;
  fill_pages(memory, source, plan, source.schema.columns, add, [&](PagePlace end) {
    const std::vector blocks{file.append(memory, row_starts.data(), (end.row + 1) * 8),
                             file.append(memory, columns.data(), end.entry * 4),
                             file.append(memory, values.data(), end.entry * 4)};
    file.append_padding();
    pages.push_back({end.row, end.entry, blocks});
  });
  file.flush();
  return pages;
}

PagePlan plan_binned(const Binning& binning, int64_t most_rows, double entries_per_row) {
  std::optional<SparseShape> sparse;
  if (!binning.sparse_columns.empty()) sparse = {entries_per_row, sizeof(uint32_t)};
  return plan_pages(most_rows, binning.row_bytes, sparse);
}

}  // namespace

std::vector<StoredPage> store_binned(BlockFile& file, Backend& backend, const RowSource& source,
                                     const std::shared_ptr<const Binning>& binning,
                                     int64_t most_rows) {
  Memory& memory = backend.memory();
  const int64_t longest_row = std::ssize(binning->sparse_columns);
  // Most columns that are stored sparsely have a value in less than an eighth of the rows.
  const int64_t most_entries = source.rows * longest_row;
  const int64_t entries = lesser(source.entries.value_or(most_entries / 8), most_entries);
  const PagePlan plan =
      plan_binned(*binning, lesser(most_rows, source.rows), per_row(entries, source.rows));
  Page page{.rows = plan.rows};
  const auto binner = backend.make_binner(binning);
  const auto add = [&](const Batch& rows, PagePlace place) {
    page.dense.ensure(memory, page.padded_rows() * binning->row_bytes, Residence::kResident);
    if (longest_row > 0) page.row_starts.ensure(memory, plan.rows + 1, Residence::kResident);
    page.cells.ensure(memory, place.room, Residence::kResident);
    const SparseCodes codes = binner->bin(rows, page.view(), place.row);
    return longest_row == 0 ? 0
                            : copy_sparse_codes(backend, codes, page.row_starts.data() + place.row,
                                                place.entry, page.cells.data());
  };
  // A page on the host is written by another thread while the next is filled.
  Page previous{.rows = plan.rows};
  std::vector<StoredPage> pages;
  std::future<void> writing;
  fill_pages(memory, source, plan, longest_row, add, [&](PagePlace end) {
    const auto write = [&, view = page.view(), end] {
      pages.push_back(store_codes(file, *binning, memory, view, 0, end.row));
    };
    if (!memory.is_host()) return write();
    if (writing.valid()) writing.get();
    std::swap(page, previous);
    writing = std::async(std::launch::async, write);
  });
  if (writing.valid()) writing.get();
  file.flush();
  return pages;
}

std::vector<StoredPage> store_values(BlockFile& file, Backend& backend, const RowSource& source,
                                     bool sparse, int64_t most_rows) {
  return (sparse ? store_sparse_rows : store_dense_rows)(file, backend, source,
                                                         lesser(most_rows, source.rows));
}

std::vector<StoredPage> store_pages(BlockFile& file, const BinnedMatrix& matrix,
                                    int64_t most_rows) {
  const Binning& binning = *matrix.binning;
  std::vector<StoredPage> stored;
  matrix.for_each_page(binning.all_parts(), [&](size_t number) {
    const Page& page = matrix.pages[number];
    Memory& memory = page.dense.empty() ? page.row_starts.memory() : page.dense.memory();
    const PagePlan plan = plan_binned(binning, most_rows, per_row(page.cells.size(), page.rows));
    for (int64_t first = 0; first < page.rows; first += stored.back().rows) {
      int64_t rows = lesser(plan.rows, page.rows - first);
      if (!page.row_starts.empty()) {
        rows = rows_within(memory, page.row_starts.data() + first, rows, plan.entries);
      }
      stored.push_back(store_codes(file, binning, memory, page.view(), first, rows));
    }
  });
  file.flush();
  return stored;
}

bool suits_budget(const StoredPage& page, int64_t most_rows) {
  const double row_bytes = std::floor(per_row(page.bytes(), page.rows));
  return page.rows <= lesser(most_rows, Budget::current()->page_rows(row_bytes));
}

}  // namespace hornbeam
