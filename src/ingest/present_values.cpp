#include "ingest/present_values.h"

#include <algorithm>
#include <utility>

#include "base/caller.h"

namespace hornbeam {
namespace {

// Receives values a row at a time.
class RowCollector {
 public:
  explicit RowCollector(bool keeps) : keeps_(keeps) {}

  void add(int32_t column, float value) {
    if (is_missing(value)) return;
    ++count_;
    if (!keeps_) return;
    rows_.columns.push_back(column);
    rows_.values.push_back(value);
  }

  void end_row() {
    if (++ended_ % 1024 == 0) poll_interrupt();
    if (keeps_) rows_.row_starts.push_back(count_);
  }

  void add_row(const Batch& batch, int64_t row) {
    if (const auto& sparse = batch.sparse) {
      for (int64_t entry = sparse->row_starts[row]; entry < sparse->row_starts[row + 1]; ++entry) {
        add(sparse->columns[entry], sparse->entries.at(entry));
      }
    }
    for (int32_t column = 0; column < std::ssize(batch.columns); ++column) {
      add(column, batch.columns[column].at(row));
    }
    end_row();
  }

  RowCollector& add_all(const StoredRows& rows) {
    if (const Table* table = std::get_if<Table>(&rows)) {
      move_copied_table(*table, host_memory()).for_each_batch([&](const Batch& batch) {
        for (int64_t row = 0; row < batch.rows; ++row) add_row(batch, row);
      });
      return *this;
    }
    const BinnedMatrix on_host = std::get<BinnedMatrix>(rows).on(host_memory());
    on_host.for_each_page(on_host.binning->all_parts(), [&](size_t number) {
      add_page(*on_host.binning, on_host.pages[number].view());
    });
    return *this;
  }

  int64_t count() const { return count_; }
  HostRows take() { return std::move(rows_); }

 private:
  void add_page(const Binning& binning, const PageView& page) {
    std::vector<std::pair<int32_t, float>> entries;
    for (int64_t row = 0; row < page.rows; ++row) {
      entries.clear();
      for (const int32_t index : binning.dense_columns) {
        const BinnedColumn& column = binning.columns[index];
        entries.emplace_back(index, binning.edges[column.first_cell + page.code(row, column)]);
      }
      if (page.row_starts != nullptr) {
        for (int64_t entry = page.row_starts[row]; entry < page.row_starts[row + 1]; ++entry) {
          const uint32_t cell = page.cells[entry];
          entries.emplace_back(binning.column_of_sparse_cell(cell), binning.edges[cell]);
        }
      }
      if (keeps_) std::sort(entries.begin(), entries.end());
      for (const auto& [place, value] : entries) add(binning.columns[place].number, value);
      end_row();
    }
  }

  bool keeps_;
  int64_t count_ = 0;
  int64_t ended_ = 0;
  HostRows rows_;
};

HostRows rows_as_listed(const Table& table, std::span<const int64_t> rows) {
  std::vector<int64_t> ends;
  ends.reserve(table.batches.size());
  for (const Batch& batch : table.batches) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + batch.rows);
  }
  RowCollector collector(true);
  const Batch* current = nullptr;
  Batch loaded;
  for (const int64_t row : rows) {
    const auto end = std::upper_bound(ends.begin(), ends.end(), row);
    if (row < 0 || end == ends.end()) {
      throw InputError("row ", row, " is not among the ", table.rows(), " rows");
    }
    const Batch& batch = table.batches[end - ends.begin()];
    if (batch.backing && std::exchange(current, &batch) != &batch) {
      end_step();
      loaded = batch.backing->load();
    }
    collector.add_row(batch.backing ? loaded : batch, row - (*end - batch.rows));
  }
  return collector.take();
}

}  // namespace

HostRows present_values(const Table& table, std::span<const int64_t> rows) {
  if (!table.is_in_file() || std::ranges::is_sorted(rows)) return rows_as_listed(table, rows);
  // Reading in the order of the file loads each page once.
  std::vector<int64_t> ascending(rows.begin(), rows.end());
  std::ranges::sort(ascending);
  const HostRows read = rows_as_listed(table, ascending);
  const Batch batch = read.view();
  RowCollector collector(true);
  for (const int64_t row : rows) {
    collector.add_row(batch, std::ranges::lower_bound(ascending, row) - ascending.begin());
  }
  return collector.take();
}

HostRows present_values(const StoredRows& rows) { return RowCollector(true).add_all(rows).take(); }

int64_t count_present_values(const StoredRows& rows) {
  return RowCollector(false).add_all(rows).count();
}

}  // namespace hornbeam
