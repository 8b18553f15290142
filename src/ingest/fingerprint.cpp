#include "ingest/fingerprint.h"

#include <functional>

#include "base/random.h"
#include "compute/array_kernel.h"
#include "data/categories.h"

namespace hornbeam {
namespace {

// For each code, a hash of its category that a float holds exactly.
std::vector<int32_t> hashes_of(const Categories& categories) {
  std::vector<int32_t> hashes;
  std::visit(
      [&]<class Value>(const std::vector<Value>& values) {
        for (const Value& value : values) {
          const RandomKey key = RandomKey().child(static_cast<int64_t>(std::hash<Value>()(value)));
          hashes.push_back(static_cast<int32_t>(key.bits() % kMostCategories));
        }
      },
      categories.values);
  return hashes;
}

// Makes the view read as those hashes, by way of the table that is returned.
Buffer<int32_t> recode_to_hashes(Memory& memory, const std::vector<int32_t>& hashes,
                                 ColumnView& view) {
  const std::vector<int32_t> table = composed_codes(view, hashes);
  Buffer<int32_t> moved(memory, std::ssize(table) + 1);
  memory.copy(moved.data(), table.data(), table.size() * sizeof(int32_t));
  view.recode = moved.data();
  view.recode_size = static_cast<int32_t>(table.size());
  return moved;
}

bool is_row_major(std::span<const ColumnView> columns) {
  const ColumnView& first = columns.front();
  for (int64_t index = 0; index < std::ssize(columns); ++index) {
    const ColumnView& column = columns[index];
    if (column.validity != nullptr || column.recode != nullptr ||
        column.values.type != first.values.type || column.values.stride != first.values.stride ||
        bits_as<uint32_t>(column.missing) != bits_as<uint32_t>(first.missing) ||
        column.values.data != first.values.address(0) + index * size_of(first.values.type)) {
      return false;
    }
  }
  return true;
}

}  // namespace

uint32_t fingerprint(Arrays& arrays, const Table& table, int64_t first_row) {
  const int32_t column_count = table.schema.columns;
  if (column_count == 0) return 0;
  Memory& memory = arrays.memory();
  const int64_t tile_rows = memory.device().is_cuda() ? 8 : greater(256, (1 << 16) / column_count);
  std::vector<std::vector<int32_t>> hashes;
  hashes.reserve(table.schema.categories.size());
  for (const Categories& categories : table.schema.categories) {
    hashes.push_back(hashes_of(categories));
  }
  uint32_t total = 0;
  for (const Batch& batch : table.batches) {
    if (batch.rows == 0) continue;
    std::vector<ColumnView> views = batch.columns;
    std::vector<Buffer<int32_t>> tables;
    for (size_t column = 0; column < lesser(views.size(), hashes.size()); ++column) {
      if (hashes[column].empty() && views[column].recode == nullptr) continue;
      tables.push_back(recode_to_hashes(memory, hashes[column], views[column]));
    }
    const auto columns = Buffer<ColumnView>::from_host(memory, views);
    const Buffer<int64_t> sums(memory, ceil_div(batch.rows, tile_rows));
    arrays.run(FingerprintTiles{columns.data(), batch.sparse.value_or(SparseView()), column_count,
                                !batch.sparse && is_row_major(views), batch.rows, tile_rows,
                                first_row, sums.data()},
               sums.size());
    arrays.running_sum(sums.data(), sums.size());
    total += static_cast<uint32_t>(sums.to_host(sums.size() - 1, 1).front());
    first_row += batch.rows;
  }
  return total;
}

}  // namespace hornbeam
