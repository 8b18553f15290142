#include "data/stored_page.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/caller.h"
#include "data/packed_rows.h"

namespace hornbeam {
namespace {

void check_blocks(const BlockFile& file, const StoredPage& page, std::span<const int64_t> sizes) {
  if (!std::ranges::equal(page.blocks, sizes, {}, &Block::bytes)) {
    file.refuse_damage("the blocks of a page do not have the sizes that its rows need");
  }
  for (const Block& block : page.blocks) file.check_place(block);
}

// Keeps the products of these numbers from overflowing.
void check_counts(const BlockFile& file, const StoredPage& page) {
  if (page.rows < 1 || page.rows > kMostPageRows || page.entries < 0 ||
      page.entries > file.size()) {
    file.refuse_damage(join_text("a page has ", page.rows, " rows and ", page.entries, " entries"));
  }
}

Page map_page(const std::shared_ptr<const BlockFile>& file, const std::shared_ptr<void>& mapping,
              const Binning& binning, const StoredPage& stored, int64_t first_row) {
  check_counts(*file, stored);
  const size_t dense_blocks = binning.blocks.size();
  const bool has_sparse = !binning.sparse_columns.empty();
  std::vector<int64_t> sizes;
  sizes.reserve(dense_blocks + 2);
  for (const ColumnBlock& column_block : binning.blocks)
    sizes.push_back(stored.rows * column_block.stride);
  if (has_sparse) sizes.insert(sizes.end(), {(stored.rows + 1) * 8, stored.entries * 4});
  check_blocks(*file, stored, sizes);

  Page page{first_row, stored.rows};
  const int64_t start = dense_blocks == 0 ? 0 : stored.blocks.front().offset;
  for (size_t number = 0; number < dense_blocks; ++number) {
    if (stored.blocks[number].offset !=
        start + binning.blocks[number].offset * page.padded_rows()) {
      file->refuse_damage("the column blocks of a page are out of place");
    }
  }
  const int64_t dense_bytes = page.padded_rows() * binning.row_bytes;
  file->check_place({start, dense_bytes});
  const auto mapped =
      std::make_shared<const MappedBlocks>(file, mapping, stored.blocks, dense_blocks);
  page.dense = mapped->array<uint8_t>(0, dense_bytes);
  if (has_sparse) {
    page.row_starts = mapped->array<int64_t>(dense_blocks, stored.rows + 1);
    page.cells = mapped->array<uint32_t>(dense_blocks + 1, stored.entries);
  }
  page.backing = mapped;
  return page;
}

class MappedBatch final : public BatchBacking {
 public:
  MappedBatch(std::shared_ptr<const BlockFile> file, std::shared_ptr<void> mapping,
              const StoredPage& page, int32_t columns, bool sparse)
      : blocks_(std::move(file), std::move(mapping), page.blocks),
        rows_(page.rows),
        entries_(page.entries),
        columns_(columns),
        sparse_(sparse) {}

  int64_t entries() const override { return entries_; }

  void prefetch() const override { blocks_.prefetch({.sparse = true}); }

  Batch load() const override {
    blocks_.load({.sparse = true});
    if (!sparse_) return view_planes(blocks_.array<float>(0, rows_ * columns_), rows_, columns_);
    const Buffer<int64_t> row_starts = blocks_.array<int64_t>(0, rows_ + 1);
    if (row_starts.data()[rows_] != entries_) {
      throw InputError("the rows of a page do not end at its last entry");
    }
    const ColumnView values{{blocks_.array<float>(2, entries_).data(), sizeof(float)}};
    return {.rows = rows_,
            .sparse = {{row_starts.data(), blocks_.array<int32_t>(1, entries_).data(), values}},
            .owners = {row_starts.owner()}};
  }

 private:
  MappedBlocks blocks_;
  int64_t rows_;
  int64_t entries_;
  int32_t columns_;
  bool sparse_;
};

// Some rows of a dense page that is stored as sparse rows. They are loaded as columns, which unlike
// sparse rows can be reordered and recoded to suit a model.
class PackedBatch final : public BatchBacking {
 public:
  struct Source {
    std::shared_ptr<const MappedBlocks> blocks;
    PackedRows rows;
    int32_t columns;
    Threads threads;
  };

  PackedBatch(Source source, int64_t first, int64_t rows)
      : source_(std::move(source)), first_(first), rows_(rows) {}

  int64_t entries() const override { return 0; }

  void prefetch() const override { source_.blocks->prefetch({.sparse = true}); }

  Batch load() const override {
    source_.blocks->load({.sparse = true});
    return view_planes(unpack_rows(source_.threads, source_.rows, first_, rows_, source_.columns),
                       rows_, source_.columns);
  }

 private:
  Source source_;
  int64_t first_;
  int64_t rows_;
};

// A page that was saved under a larger limit becomes several batches.
void add_packed_batches(const std::shared_ptr<const BlockFile>& file,
                        const std::shared_ptr<void>& mapping, const StoredPage& page,
                        Table& table) {
  const int32_t columns = table.schema.columns;
  if (columns > kMostPackedColumns) file->refuse_damage("a page has too many columns");
  const auto blocks = std::make_shared<const MappedBlocks>(file, mapping, page.blocks);
  const PackedBatch::Source source{
      blocks,
      {blocks->array<int64_t>(0, page.rows + 1), blocks->array<int32_t>(1, page.entries),
       blocks->array<float>(2, page.entries)},
      columns,
      file->threads()};
  const int64_t most_rows = Budget::current()->page_rows(4.0 * columns);
  for (int64_t first = 0; first < page.rows; first += most_rows) {
    const int64_t rows = lesser(most_rows, page.rows - first);
    table.batches.push_back(
        {.rows = rows, .backing = std::make_shared<const PackedBatch>(source, first, rows)});
  }
}

// Unused lanes must hold 0.
template <class Code>
void check_column_block(const Binning& binning, const ColumnBlock& column_block,
                        const PageView& page) {
  constexpr int64_t kLanes = kColumnBlockBytes / sizeof(Code);
  const int64_t per_row = column_block.stride / int64_t{sizeof(Code)};
  const auto* codes = reinterpret_cast<const Code*>(page.block_at(column_block.offset));
  std::array<Code, kLanes> largest{};
  in_steps(page.rows, [&](int64_t begin, int64_t end) {
    std::array<Code, kLanes> found = largest;
    int64_t at = begin * per_row;
    for (; at + kLanes <= end * per_row; at += kLanes) {
      for (int64_t i = 0; i < kLanes; ++i) found[i] = greater(found[i], codes[at + i]);
    }
    for (int64_t i = 0; at + i < end * per_row; ++i) found[i] = greater(found[i], codes[at + i]);
    largest = found;
  });
  for (int64_t i = 0; i < kLanes; ++i) {
    const int64_t lane = i % per_row;
    if (largest[i] > (lane < column_block.columns
                          ? binning.columns[binning.columns_of(column_block)[lane]].bins
                          : 0)) {
      throw InputError("a page has code ", int{largest[i]}, ", which its column lacks");
    }
  }
}

// `column_of_cell` is -1 for cells that no entry may hold.
void check_cells(const Page& page, std::span<const int32_t> column_of_cell) {
  const int64_t* starts = page.row_starts.data();
  const uint32_t* cells = page.cells.data();
  bool valid = starts[0] == 0 && starts[page.rows] == page.cells.size();
  in_steps(page.rows, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; valid && row < end; ++row) {
      valid = starts[row] <= starts[row + 1] && starts[row + 1] <= page.cells.size();
      int32_t previous = -1;
      for (int64_t entry = starts[row]; valid && entry < starts[row + 1]; ++entry) {
        valid = cells[entry] < column_of_cell.size() && column_of_cell[cells[entry]] > previous;
        if (valid) previous = column_of_cell[cells[entry]];
      }
    }
  });
  if (!valid) throw InputError("the sparse rows of a page do not follow its columns");
}

}  // namespace

int64_t StoredPage::bytes() const {
  int64_t total = 0;
  for (const Block& block : blocks) total += block.bytes;
  return total;
}

StoredPage store_codes(BlockFile& file, const Binning& binning, Memory& memory,
                       const PageView& page, int64_t first, int64_t rows) {
  StoredPage stored{rows};
  const int64_t padded_rows = Page{.rows = rows}.padded_rows();
  for (const ColumnBlock& column_block : binning.blocks) {
    stored.blocks.push_back(
        file.append(memory, page.block_at(column_block.offset) + first * column_block.stride,
                    rows * column_block.stride, padded_rows * column_block.stride));
  }
  if (!binning.sparse_columns.empty()) {
    const Buffer<int64_t> starts(host_memory(), rows + 1, Residence::kResident);
    copy_between(host_memory(), starts.data(), memory, page.row_starts + first, starts.bytes());
    const int64_t first_entry = starts.data()[0];
    for (int64_t& start : std::span(starts.data(), rows + 1)) start -= first_entry;
    stored.entries = starts.data()[rows];
    stored.blocks.push_back(file.append(host_memory(), starts.data(), (rows + 1) * 8));
    stored.blocks.push_back(file.append(memory, page.cells + first_entry, stored.entries * 4));
  }
  file.append_padding();
  return stored;
}

StoredPage store_planes(BlockFile& file, Memory& memory, const float* planes, int64_t rows,
                        int32_t columns) {
  Buffer<float> on_host;
  if (!memory.is_host()) {
    on_host = {host_memory(), rows * columns, Residence::kResident};
    copy_between(host_memory(), on_host.data(), memory, planes, on_host.bytes());
    planes = on_host.data();
  }
  StoredPage stored{rows};
  const auto append = [&](const void* data, int64_t bytes) {
    stored.blocks.push_back(file.append(host_memory(), data, bytes));
  };
  if (const auto packed = pack_rows(file.threads(), planes, rows, columns)) {
    stored.entries = packed->values.size();
    append(packed->row_starts.data(), (rows + 1) * 8);
    append(packed->columns.data(), stored.entries * 4);
    append(packed->values.data(), stored.entries * 4);
  } else {
    append(planes, rows * columns * 4);
  }
  file.append_padding();
  return stored;
}

BinnedMatrix map_codes(const std::shared_ptr<const BlockFile>& file,
                       std::shared_ptr<const Binning> binning, std::span<const StoredPage> pages) {
  BinnedMatrix matrix{std::move(binning)};
  const std::shared_ptr<void> mapping = file->map();
  for (const StoredPage& stored : pages) {
    matrix.pages.push_back(map_page(file, mapping, *matrix.binning, stored, matrix.rows));
    matrix.rows += stored.rows;
  }
  return matrix;
}

Table map_values(const std::shared_ptr<const BlockFile>& file, const Schema& schema, bool sparse,
                 std::span<const StoredPage> pages) {
  Table table{schema};
  const std::shared_ptr<void> mapping = file->map();
  for (const StoredPage& page : pages) {
    check_counts(*file, page);
    const bool packed = !sparse && page.blocks.size() > 1;
    check_blocks(*file, page,
                 sparse || packed
                     ? std::vector{(page.rows + 1) * 8, page.entries * 4, page.entries * 4}
                     : std::vector{page.rows * schema.columns * 4});
    if (packed) {
      add_packed_batches(file, mapping, page, table);
      continue;
    }
    Batch& batch = table.batches.emplace_back(Batch{.rows = page.rows});
    if (sparse) batch.sparse.emplace();
    batch.backing =
        std::make_shared<const MappedBatch>(file, mapping, page, schema.columns, sparse);
  }
  return table;
}

void check_contents(const BinnedMatrix& matrix) {
  const Binning& binning = *matrix.binning;
  std::vector<int32_t> column_of_cell(binning.sparse_columns.empty() ? 0 : binning.cells(), -1);
  for (const int32_t index : binning.sparse_columns) {
    const BinnedColumn& column = binning.columns[index];
    std::fill_n(column_of_cell.begin() + column.first_cell + 1, column.bins, index);
  }
  matrix.for_each_page(binning.all_parts(), [&](size_t number) {
    const Page& page = matrix.pages[number];
    for (const ColumnBlock& column_block : binning.blocks) {
      (column_block.storage == Storage::kBytes
           ? check_column_block<uint8_t>
           : check_column_block<uint16_t>)(binning, column_block, page.view());
    }
    if (!column_of_cell.empty()) check_cells(page, column_of_cell);
    poll_interrupt();
  });
}

void check_contents(const Table& table) {
  table.for_each_batch([&](const Batch& batch) {
    if (!batch.sparse) return;
    const int64_t entries = batch.sparse->row_starts[batch.rows];
    in_steps(batch.rows, [&](int64_t begin, int64_t end) {
      check_sparse_rows(batch.slice(begin, end - begin), table.schema.columns, entries);
    });
  });
}

}  // namespace hornbeam
