// Reads saved matrices whose checksums have been made to hold, as a damaged file's seldom would.
#include <cstdlib>
#include <cstring>

#include "matrix/matrix_index.h"
#include "mutate_value.h"

namespace hornbeam {
namespace {

struct SavedParts {
  std::string blocks;
  std::string index;

  explicit SavedParts(std::string_view file) {
    Block place;
    if (file.size() < BlockFile::kAlignment) throw InputError("no trailer");
    std::memcpy(&place, &file[file.size() - BlockFile::kAlignment], sizeof place);
    if (place.offset < 1 || place.offset > std::ssize(file)) throw InputError("no index");
    blocks = file.substr(0, place.offset);
    index = file.substr(place.offset, place.bytes);
  }

  std::string joined() const {
    const Block place{std::ssize(blocks), std::ssize(index)};
    std::string trailer(BlockFile::kAlignment, '\0');
    std::memcpy(trailer.data(), &place, sizeof place);
    return blocks + index + trailer;
  }
};

void mend_checksums(const std::string& blocks, MatrixIndex& index, BlockFile& scratch) {
  for (StoredPage& page : index.pages) {
    for (Block& block : page.blocks) {
      if (block.offset < 0 || block.offset > std::ssize(blocks)) continue;
      const std::string bytes = blocks.substr(block.offset, block.bytes);
      block.checksum = scratch.append(host_memory(), bytes.data(), std::ssize(bytes)).checksum;
    }
  }
}

// Aborts on anything that passed the checks but would lead a kernel astray.
void read_codes(const BinnedMatrix& matrix) {
  check_contents(matrix);
  for (const Page& page : matrix.pages) {
    for (int64_t row = 0; row < page.rows && row < 1000; ++row) {
      for (const BinnedColumn& column : matrix.binning->columns) {
        if (page.view().code(row, column) > column.bins) std::abort();
      }
    }
  }
}

void read_values(const Table& table) {
  check_contents(table);
  table.for_each_batch([&](const Batch& batch) {
    [[maybe_unused]] volatile float last = 0;
    for (const ColumnView& column : batch.columns) last = column.at(batch.rows - 1);
    for (int64_t row = 0; batch.sparse && row < batch.rows; ++row) last = batch.sparse->at(row, 0);
  });
}

void read_saved(const SavedParts& saved) {
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  const BudgetScope scope(Budget::create({.host_bytes = 1, .directory = folder}));
  MatrixIndex index = read_index(saved.index);
  mend_checksums(saved.blocks, index, *BlockFile::temporary(folder, 1));
  const std::shared_ptr<BlockFile> file = BlockFile::temporary(folder, 1);
  file->append(host_memory(), saved.blocks.data(), std::ssize(saved.blocks));
  file->append_padding();
  file->flush();
  if (index.binning) return read_codes(map_codes(file, index.binning, index.pages));
  read_values(map_values(file, index.schema, index.sparse, index.pages));
}

}  // namespace
}  // namespace hornbeam

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  try {
    hornbeam::SavedParts saved({reinterpret_cast<const char*>(data), size});
    std::string& part = seed % 4 == 0 ? saved.blocks : saved.index;
    if (seed % 4 >= 2) {
      part = hornbeam::ValueMutator(seed).mutate(part);
    } else if (!part.empty()) {
      LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(part.data()), part.size(), part.size());
    }
    return saved.joined().copy(reinterpret_cast<char*>(data), capacity);
  } catch (const hornbeam::InputError&) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    hornbeam::read_saved(hornbeam::SavedParts({reinterpret_cast<const char*>(data), size}));
  } catch (const hornbeam::Error&) {
    return 0;
  }
  return 0;
}
