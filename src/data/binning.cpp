#include "data/binning.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hornbeam {
namespace {

// A sparse entry takes four bytes and several times the work of a dense one, and sparse rows bring
// costs of their own, so only many scarce columns together are worth storing that way.
constexpr double kScarceDensity = 1.0 / 8;
constexpr int64_t kFewestScarceColumns = 32;

Storage storage_for(int32_t bins, bool scarce) {
  if (bins == 0) return Storage::kNone;
  if (scarce || bins >= kShortCodes) return Storage::kSparse;
  return bins < kByteCodes ? Storage::kBytes : Storage::kShorts;
}

void append_cells(Binning& binning, int32_t index, const ColumnBins& bins) {
  BinnedColumn& column = binning.columns[index];
  if (int64_t{binning.cells()} + column.bins >= INT32_MAX) {
    throw InputError("the columns have more than 2^31 bins in all; lower max_bin");
  }
  column.first_cell = binning.cells();
  binning.edges.push_back(missing_value());
  if (column.categorical) {
    binning.edges.resize(binning.edges.size() + column.bins);
    std::iota(binning.edges.end() - column.bins, binning.edges.end(), 0.0F);
  } else {
    binning.edges.insert(binning.edges.end(), bins.edges.begin(), bins.edges.end());
  }
}

void append_blocks(Binning& binning, Storage storage, std::span<const ColumnBins> bins) {
  const int32_t code_bytes = storage == Storage::kBytes ? 1 : 2;
  std::vector<int32_t> members;
  for (int32_t index = 0; index < binning.schema.columns; ++index) {
    if (binning.columns[index].storage == storage) members.push_back(index);
  }
  for (std::span<const int32_t> rest = members; !rest.empty();) {
    const int32_t count = lesser(static_cast<int32_t>(rest.size()), kColumnBlockBytes / code_bytes);
    const int32_t stride = block_stride(count * code_bytes);
    const int32_t first_cell = binning.cells();
    const auto first_dense = static_cast<int32_t>(binning.dense_columns.size());
    for (int32_t lane = 0; lane < count; ++lane) {
      BinnedColumn& column = binning.columns[rest[lane]];
      column.stride = static_cast<uint8_t>(stride);
      column.byte = static_cast<uint8_t>(lane * code_bytes);
      column.offset = binning.row_bytes;
      append_cells(binning, rest[lane], bins[rest[lane]]);
      binning.dense_columns.push_back(rest[lane]);
    }
    binning.blocks.push_back({storage, first_dense, count, stride, binning.row_bytes, first_cell,
                              binning.cells() - first_cell});
    binning.row_bytes += stride;
    rest = rest.subspan(count);
  }
}

}  // namespace

Binning::Binning(Schema schema, int32_t max_bin, std::span<const ColumnBins> bins)
    : schema(std::move(schema)),
      max_bin(max_bin),
      columns(bins.size()),
      data_columns(this->schema.columns) {
  const auto is_scarce = [](const ColumnBins& column) {
    return column.density > 0 && column.density < kScarceDensity;
  };
  const bool store_scarce =
      std::count_if(bins.begin(), bins.end(), is_scarce) >= kFewestScarceColumns;
  for (int32_t index = 0; index < this->schema.columns; ++index) {
    BinnedColumn& column = columns[index];
    column.number = index;
    column.categorical = this->schema.is_categorical(index);
    column.bins = column.categorical ? bins[index].categories
                                     : static_cast<int32_t>(bins[index].edges.size());
    column.storage = storage_for(column.bins, store_scarce && is_scarce(bins[index]));
  }
  // Cell 0 is the missing code of every column that has no values.
  edges.push_back(missing_value());
  append_blocks(*this, Storage::kBytes, bins);
  append_blocks(*this, Storage::kShorts, bins);
  first_sparse_cell = cells();
  for (int32_t index = 0; index < this->schema.columns; ++index) {
    if (columns[index].storage != Storage::kSparse) continue;
    append_cells(*this, index, bins[index]);
    sparse_columns.push_back(index);
  }
}

void Binning::set_numbers(std::span<const int32_t> numbers, int32_t all) {
  for (size_t place = 0; place < numbers.size(); ++place) columns[place].number = numbers[place];
  data_columns = all;
}

int32_t Binning::place_of(int32_t number) const {
  if (!is_narrowed()) return lesser(number, schema.columns);
  const auto found = std::ranges::lower_bound(columns, number, {}, &BinnedColumn::number);
  const bool is_kept = found != columns.end() && found->number == number;
  return is_kept ? static_cast<int32_t>(found - columns.begin()) : schema.columns;
}

std::span<const float> Binning::edges_by_number(int32_t number) const {
  const int32_t place = place_of(number);
  return place < schema.columns ? edges_of(place) : std::span<const float>();
}

int64_t Binning::byte_block_width() const {
  const auto shorts = std::ranges::find(blocks, Storage::kShorts, &ColumnBlock::storage);
  return shorts == blocks.end() ? row_bytes : shorts->offset;
}

PageParts Binning::parts_holding(std::span<const int32_t> wanted) const {
  std::vector<bool> marked(columns.size() + 1);
  for (const int32_t index : wanted) marked[lesser<size_t>(index, columns.size())] = true;
  const auto is_wanted = [&](int32_t index) -> bool { return marked[index]; };
  PageParts parts{{}, std::ranges::any_of(sparse_columns, is_wanted)};
  for (int32_t block = 0; block < std::ssize(blocks); ++block) {
    if (std::ranges::any_of(columns_of(blocks[block]), is_wanted)) parts.blocks.push_back(block);
  }
  return parts;
}

PageParts Binning::all_parts() const {
  PageParts parts{std::vector<int32_t>(blocks.size()), !sparse_columns.empty()};
  std::iota(parts.blocks.begin(), parts.blocks.end(), 0);
  return parts;
}

int32_t Binning::column_of_sparse_cell(uint32_t cell) const {
  return *std::partition_point(sparse_columns.begin(), sparse_columns.end(), [&](int32_t index) {
    return static_cast<uint32_t>(columns[index].first_cell + columns[index].bins) < cell;
  });
}

}  // namespace hornbeam
