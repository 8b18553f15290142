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

// Makes one column's views read as those hashes. Batches that follow each other mostly share a
// recode table, and then share the new one.
class HashRecoder {
 public:
  explicit HashRecoder(const Categories& categories) : hashes_(hashes_of(categories)) {}

  void apply(Memory& memory, ColumnView& view) {
    if (hashes_.empty() && view.recode == nullptr) return;
    if (table_.empty() || view.recode != replaced_) {
      std::vector<int32_t> composed = composed_codes(view, hashes_);
      composed.push_back(-1);  // a null table would mean "not coded"
      table_ = Buffer<int32_t>::from_host(memory, composed);
      replaced_ = view.recode;
    }
    view.recode = table_.data();
    view.recode_size = static_cast<int32_t>(table_.size());
  }

 private:
  std::vector<int32_t> hashes_;
  const int32_t* replaced_ = nullptr;
  Buffer<int32_t> table_;
};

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
  const int64_t tile_rows =
      greater(memory.traits().tile_rows, memory.traits().tile_values / column_count);
  std::vector<HashRecoder> recoders(table.schema.categories.begin(), table.schema.categories.end());
  uint32_t total = 0;
  for (const Batch& batch : table.batches) {
    if (batch.rows == 0) continue;
    std::vector<ColumnView> views = batch.columns;
    for (size_t column = 0; column < lesser(views.size(), recoders.size()); ++column) {
      recoders[column].apply(memory, views[column]);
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
