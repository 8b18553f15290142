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

// Raw rows in a file. `view` makes their batch once the blocks are loaded.
class MappedBatch final : public BatchBacking {
 public:
  using View = std::function<Batch(const MappedBlocks&)>;

  MappedBatch(std::shared_ptr<const MappedBlocks> blocks, int64_t entries, View view)
      : blocks_(std::move(blocks)), entries_(entries), view_(std::move(view)) {}

  int64_t entries() const override { return entries_; }

  void prefetch() const override { blocks_->prefetch({.sparse = true}); }

  Batch load() const override {
    blocks_->load({.sparse = true});
    return view_(*blocks_);
  }

 private:
  std::shared_ptr<const MappedBlocks> blocks_;
  int64_t entries_;
  View view_;
};

PackedRows sparse_arrays_in(const MappedBlocks& blocks, int64_t rows, int64_t entries) {
  return {blocks.array<int64_t>(0, rows + 1), blocks.array<int32_t>(1, entries),
          blocks.array<float>(2, entries)};
}

Batch sparse_batch_in(const MappedBlocks& blocks, int64_t rows, int64_t entries) {
  const auto [starts, columns, values] = sparse_arrays_in(blocks, rows, entries);
  if (starts.data()[rows] != entries) {
    throw InputError("the rows of a page do not end at its last entry");
  }
  return {.rows = rows,
          .sparse = SparseView{starts.data(), columns.data(), {{values.data(), sizeof(float)}}},
          .owners = {starts.owner()}};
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
    const int32_t columns = schema.columns;
    if (packed && columns > kMostPackedColumns) file->refuse_damage("a page has too many columns");
    const auto blocks = std::make_shared<const MappedBlocks>(file, mapping, page.blocks);
    // Dense rows that are stored as sparse ones are loaded as columns, which can be reordered and
    // recoded to suit a model. If they were saved under a larger limit, they become several
    // batches.
    const int64_t most_rows = packed ? Budget::current()->page_rows(4.0 * columns) : page.rows;
    for (int64_t first = 0; first < page.rows; first += most_rows) {
      const int64_t rows = lesser(most_rows, page.rows - first);
      const auto view = [=, all = page.rows, entries = page.entries](const MappedBlocks& loaded) {
        if (sparse) return sparse_batch_in(loaded, rows, entries);
        if (!packed) return view_planes(loaded.array<float>(0, rows * columns), rows, columns);
        const PackedRows arrays = sparse_arrays_in(loaded, all, entries);
        return view_planes(unpack_rows(file->threads(), arrays, first, rows, columns), rows,
                           columns);
      };
      Batch& batch = table.batches.emplace_back(Batch{.rows = rows});
      if (sparse) batch.sparse.emplace();
      batch.backing = std::make_shared<const MappedBatch>(blocks, packed ? 0 : page.entries, view);
    }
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
