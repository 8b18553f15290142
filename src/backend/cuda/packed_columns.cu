#include "backend/cuda/packed_columns.cuh"

namespace hornbeam::cuda {
namespace {

constexpr int32_t kWordBytes = 8;
constexpr uint32_t kMostPackedBlocks = 65535;

// A row of thread blocks fills each column block, and a thread keeps to one word of the rows.
__global__ void __launch_bounds__(kBlock)
    pack_blocks(PageView page, const PackedColumns::Source* sources, int32_t row_bytes,
                uint8_t* packed) {
  const int32_t offset = blockIdx.y * kColumnBlockBytes;
  const uint32_t word_shift = lesser(kColumnBlockBytes, row_bytes - offset) / 16;
  sources += offset + (threadIdx.x & ((1 << word_shift) - 1)) * kWordBytes;
  const uint8_t* columns[kWordBytes];
  uint32_t strides[kWordBytes];
#pragma unroll
  for (int byte = 0; byte < kWordBytes; ++byte) {
    columns[byte] = page.block_at(sources[byte].offset) + sources[byte].byte;
    strides[byte] = sources[byte].stride;
  }
  auto* words = reinterpret_cast<uint64_t*>(packed + offset * page.padded_rows);
#pragma unroll 2
  for (const int64_t index : each_index(page.rows << word_shift)) {
    const auto row = static_cast<uint32_t>(index >> word_shift);
    uint64_t word = 0;
#pragma unroll
    for (int byte = 0; byte < kWordBytes; ++byte) {
      word |= uint64_t{__ldg(columns[byte] + uint64_t{row} * strides[byte])} << (8 * byte);
    }
    words[index] = word;
  }
}

}  // namespace

void PackedColumns::use_columns(std::span<const int32_t> tree_columns) {
  const Binning& binning = *matrix_.binning;
  columns_.clear();
  blocks_.clear();
  size_t unpacked_blocks = 0;
  std::vector<Source> sources;
  for (const int32_t index : tree_columns) {
    const BinnedColumn& column = binning.columns[index];
    if (column.storage != Storage::kBytes) continue;
    if (sources.empty() || sources.back().offset != column.offset) ++unpacked_blocks;
    columns_.push_back(index);
    sources.push_back({column.offset, column.stride, column.byte});
  }
  std::vector<Block> blocks;
  int32_t row_bytes = 0;
  for (std::span<const int32_t> rest = columns_; !rest.empty();) {
    const auto count = static_cast<int32_t>(lesser<size_t>(rest.size(), kColumnBlockBytes));
    blocks.push_back({block_stride(count), row_bytes, rest.first(count)});
    row_bytes += blocks.back().stride;
    rest = rest.subspan(count);
  }
  // The copy costs about as much as one of a tree's three or so passes over its rows. A narrower
  // block saves little, because fetching a scattered row costs the same at any width.
  const bool pays = !blocks.empty() && 3 * blocks.size() <= 2 * unpacked_blocks;
  if (!pays || blocks.size() > kMostPackedBlocks || !make_room(row_bytes)) return;
  sources.resize(row_bytes, sources.back());
  gpu_.upload<Source>(sources, sources_);
  for (size_t number = 0; number < pages_.size(); ++number) {
    const PageView page = matrix_.pages[number].view();
    // Several rows for each thread pay for looking up its sources.
    const Grid grid = gpu_.grid_for(ceil_div<int64_t>(page.rows, 4), blocks.size());
    gpu_.launch(pack_blocks, grid, page, sources_.data(), row_bytes, pages_[number].data());
  }
  blocks_ = std::move(blocks);
}

bool PackedColumns::make_room(int64_t row_bytes) {
  pages_.resize(matrix_.pages.size());
  int64_t lacking = 0;
  for (size_t number = 0; number < pages_.size(); ++number) {
    lacking += greater<int64_t>(
        0, row_bytes * matrix_.pages[number].padded_rows() - pages_[number].size());
  }
  if (lacking == 0) return true;
  const Budget* budget = Budget::current();
  if (budget != nullptr ? !budget->has_room(gpu_, lacking) : 2 * lacking > gpu_.available_bytes()) {
    return false;
  }
  for (size_t number = 0; number < pages_.size(); ++number) {
    pages_[number].ensure(gpu_, row_bytes * matrix_.pages[number].padded_rows(),
                          Residence::kResident);
  }
  return true;
}

}  // namespace hornbeam::cuda
