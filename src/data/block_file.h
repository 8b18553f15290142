#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/os.h"
#include "base/threads.h"
#include "data/page.h"

namespace hornbeam {

// One array in a BlockFile.
struct Block {
  int64_t offset = 0;
  int64_t bytes = 0;
  uint64_t checksum = 0;

  int64_t end() const { return offset + bytes; }
};

// A file of checksummed blocks: a temporary cache, or a saved matrix. One thread appends to it, and
// then any number may read. Every failure is a FileError that names the file.
class BlockFile {
 public:
  static constexpr int64_t kAlignment = 64;

  // A file with no name, which vanishes with the last reference to it. `threads` verify blocks.
  static std::shared_ptr<BlockFile> temporary(const std::filesystem::path& directory, int threads);
  static std::shared_ptr<BlockFile> open(const std::filesystem::path& path, int threads);

  // `name` is for messages.
  BlockFile(os::File file, std::string name, int threads);
  BlockFile(const BlockFile&) = delete;
  BlockFile& operator=(const BlockFile&) = delete;

  int64_t size() const { return size_; }
  const Threads& threads() const { return threads_; }

  // Zeros follow the block, up to `room` bytes from its start and on to the next aligned offset.
  Block append(Memory& memory, const void* data, int64_t bytes, int64_t room = 0);

  // Lets the blocks appended so far be mapped, once they are flushed.
  void append_padding();

  // Until this, the last bytes that were appended may not be in the file.
  void flush();

  // Appends all of another file, whose damage this one then reports under the other's name.
  void append_copy_of(const BlockFile& other);

  // Whether its permissions let nobody write to it.
  bool is_read_only() const;

  // All of the file, under the current Budget.
  std::shared_ptr<void> map() const;

  void read(int64_t offset, void* to, int64_t bytes) const;

  // Throws unless the block lies in the file, aligned and followed by padding.
  void check_place(const Block& block) const;

  // Reads the block, without mapping it, and compares its checksum.
  void verify(const Block& block) const;

  [[noreturn]] void refuse_damage(const std::string& what) const;

 private:
  friend class MappedBlocks;

  void write(const std::byte* from, int64_t bytes);
  void write_through(const std::byte* from, int64_t bytes, int64_t offset);
  os::FileStatus status() const;

  // The time of the last change, in nanoseconds. Throws if the file has been shortened.
  int64_t change_time() const;

  os::File file_;
  std::string name_;
  Threads threads_;
  int64_t size_ = 0;
  int64_t piece_bytes_;             // of the Budget that the file was made under
  std::vector<std::byte> pending_;  // the file's last bytes, until they fill a piece
};

// Some blocks of a mapped file. The first `dense_blocks` are a page's column blocks,
// and the others are its sparse part. A block is verified when it is first loaded, and again
// whenever the file has changed or the block is known to have left the system's cache.
class MappedBlocks final : public PageBacking {
 public:
  MappedBlocks(std::shared_ptr<const BlockFile> file, std::shared_ptr<void> mapping,
               std::vector<Block> blocks, size_t dense_blocks = 0);

  // `size` elements from the start of a block, which may be read once it is loaded.
  template <class T>
  Buffer<T> array(size_t block, int64_t size) const {
    if (size == 0) return {};
    return {host_memory(), {mapping_, address_of(blocks_[block].offset)}, size};
  }

  void prefetch(const PageParts& parts) const override;
  void load(const PageParts& parts) const override;

 private:
  struct Verified {
    std::atomic<int64_t> verified_change = 0;  // the file's change time when last verified
    std::atomic<int64_t> seen_cached = 0;      // when the whole block was last found in memory
  };

  template <class Use>
  void for_each_block(const PageParts& parts, const Use& use) const;
  std::byte* address_of(int64_t offset) const;
  void fetch_unless_cached(const Block& block, Verified& verified) const;

  std::shared_ptr<const BlockFile> file_;
  std::shared_ptr<void> mapping_;
  std::vector<Block> blocks_;
  size_t dense_blocks_;
  mutable std::vector<Verified> verified_;
};

}  // namespace hornbeam
