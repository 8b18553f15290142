#include "data/block_file.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "base/caller.h"
#include "base/checksum.h"
#include "base/files.h"

namespace hornbeam {
namespace {

// A block's checksum is that of its pieces' checksums, so threads can share the work.
constexpr int64_t kPieceBytes = 1 << 17;
constexpr int64_t kBytesPerWrite = 16 * kPieceBytes;  // a huge page

// In nanoseconds: how coarse a file's change time may be, and how long a block that was found in
// the system's cache is taken to stay there.
constexpr int64_t kFileClockTick = 20'000'000;
constexpr int64_t kCachedFor = 100'000'000;

template <class Clock>
int64_t nanoseconds_on() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

uint64_t checksum_of_pieces(const std::vector<uint64_t>& pieces) {
  return checksum(std::as_bytes(std::span(pieces)));
}

}  // namespace

std::shared_ptr<BlockFile> BlockFile::temporary(const std::filesystem::path& directory,
                                                int threads) {
  return std::make_shared<BlockFile>(open_private_file(directory), name_of_cache(directory),
                                     threads);
}

std::shared_ptr<BlockFile> BlockFile::open(const std::filesystem::path& path, int threads) {
  const std::string name = text_of(path);
  auto file = std::make_shared<BlockFile>(
      trying_to("read", name, [&] { return os::open_to_read(path); }), name, threads);
  file->size_ = file->status().bytes;
  return file;
}

BlockFile::BlockFile(os::File file, std::string name, int threads)
    : file_(std::move(file)),
      name_(std::move(name)),
      threads_(threads),
      piece_bytes_(Budget::current() == nullptr ? kBytesPerWrite
                                                : Budget::current()->piece_bytes()) {}

Block BlockFile::append(Memory& memory, const void* data, int64_t bytes, int64_t room) {
  Block block{size_, bytes};
  std::vector<uint64_t> pieces;
  std::vector<std::byte> staged(memory.is_host() ? 0 : lesser(bytes, kBytesPerWrite));
  for (int64_t first = 0; first < bytes; first += kBytesPerWrite) {
    const int64_t count = lesser(kBytesPerWrite, bytes - first);
    const std::byte* from = static_cast<const std::byte*>(data) + first;
    if (!staged.empty()) {
      copy_between(host_memory(), staged.data(), memory, from, count);
      from = staged.data();
    }
    for (int64_t done = 0; done < count; done += kPieceBytes) {
      pieces.push_back(checksum(std::span(from + done, lesser(kPieceBytes, count - done))));
    }
    write(from, count);
    end_step();
    poll_interrupt();
  }
  block.checksum = checksum_of_pieces(pieces);
  // Reading a hole through a mapping can need space, and so fail when there is none.
  const std::vector<std::byte> zeros(ceil_div(greater(bytes, room), kAlignment) * kAlignment -
                                     bytes);
  write(zeros.data(), std::ssize(zeros));
  return block;
}

void BlockFile::append_padding() { append(host_memory(), nullptr, 0, Memory::kPadding); }

void BlockFile::flush() {
  write_through(pending_.data(), std::ssize(pending_), size_ - std::ssize(pending_));
  pending_ = std::vector<std::byte>();
}

void BlockFile::append_copy_of(const BlockFile& other) {
  std::vector<std::byte> part(lesser(other.size_, kBytesPerWrite));
  for (int64_t first = 0; first < other.size_; first += kBytesPerWrite) {
    const int64_t count = lesser(kBytesPerWrite, other.size_ - first);
    other.read(first, part.data(), count);
    write(part.data(), count);
    poll_interrupt();
  }
  flush();
  name_ = other.name_ + ", as copied to " + name_ + ",";
}

bool BlockFile::is_read_only() const { return status().is_read_only; }

std::shared_ptr<void> BlockFile::map() const {
  return size_ == 0 ? nullptr : Budget::current()->map_file(file_.descriptor(), size_, name_);
}

// Writes in whole pieces, wherever the blocks start and end.
void BlockFile::write(const std::byte* from, int64_t bytes) {
  while (bytes > 0) {
    const int64_t count = lesser(bytes, piece_bytes_ - size_ % piece_bytes_);
    if (count == piece_bytes_) {
      write_through(from, count, size_);
    } else {
      pending_.insert(pending_.end(), from, from + count);
    }
    from += count;
    bytes -= count;
    size_ += count;
    if (size_ % piece_bytes_ == 0) flush();
  }
}

void BlockFile::write_through(const std::byte* from, int64_t bytes, int64_t offset) {
  for (int64_t done = 0; done < bytes;) {
    done += trying_to("write", name_, [&] {
      return os::write_at(file_.descriptor(), from + done, bytes - done, offset + done);
    });
  }
}

void BlockFile::read(int64_t offset, void* to, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const int64_t count = trying_to("read", name_, [&] {
      return os::read_at(file_.descriptor(), static_cast<std::byte*>(to) + done, bytes - done,
                         offset + done);
    });
    if (count == 0) refuse_damage("it has been cut short");
    done += count;
  }
}

void BlockFile::check_place(const Block& block) const {
  if (block.offset < 0 || block.offset > size_ || block.offset % kAlignment != 0 ||
      block.bytes < 0 || block.bytes > size_ - block.offset - int64_t{Memory::kPadding}) {
    refuse_damage(join_text("it has no block of ", block.bytes, " bytes at ", block.offset));
  }
}

void BlockFile::verify(const Block& block) const {
  std::vector<uint64_t> pieces(ceil_div(block.bytes, kPieceBytes));
  threads_.run_ranges(block.bytes, kPieceBytes, [&](int64_t begin, int64_t end, int) {
    std::array<std::byte, kPieceBytes> piece;
    read(block.offset + begin, piece.data(), end - begin);
    pieces[begin / kPieceBytes] = checksum(std::span(piece).first(end - begin));
  });
  if (checksum_of_pieces(pieces) != block.checksum) {
    refuse_damage(join_text("the block at byte ", block.offset, " fails its checksum"));
  }
}

void BlockFile::refuse_damage(const std::string& what) const {
  throw FileError(name_, " is damaged: ", what);
}

os::FileStatus BlockFile::status() const {
  return trying_to("read", name_, [&] { return os::status_of(file_.descriptor()); });
}

int64_t BlockFile::change_time() const {
  const os::FileStatus now = status();
  if (now.bytes < size_) refuse_damage("it has been cut short");
  return now.change_time;
}

MappedBlocks::MappedBlocks(std::shared_ptr<const BlockFile> file, std::shared_ptr<void> mapping,
                           std::vector<Block> blocks, size_t dense_blocks)
    : file_(std::move(file)),
      mapping_(std::move(mapping)),
      blocks_(std::move(blocks)),
      dense_blocks_(dense_blocks),
      verified_(blocks_.size()) {
  for (const Block& block : blocks_) file_->check_place(block);
}

template <class Use>
void MappedBlocks::for_each_block(const PageParts& parts, const Use& use) const {
  for (const int32_t index : parts.blocks) use(blocks_[index], verified_[index]);
  for (size_t index = dense_blocks_; parts.sparse && index < blocks_.size(); ++index) {
    use(blocks_[index], verified_[index]);
  }
}

std::byte* MappedBlocks::address_of(int64_t offset) const {
  return static_cast<std::byte*>(mapping_.get()) + offset;
}

// What comes from the disk is no longer what was verified.
void MappedBlocks::fetch_unless_cached(const Block& block, Verified& verified) const {
  const int64_t now = nanoseconds_on<std::chrono::steady_clock>();
  if (block.bytes == 0 || now - verified.seen_cached < kCachedFor) return;
  const os::MappedRange range{file_->file_.descriptor(), address_of(0), block.offset, block.bytes};
  const std::optional<bool> cached = os::is_cached(range);
  if (cached.value_or(true)) {
    verified.seen_cached = now;
  } else {
    verified.verified_change = 0;
  }
  if (!cached.value_or(false)) os::read_ahead(range);
}

void MappedBlocks::prefetch(const PageParts& parts) const {
  for_each_block(
      parts, [&](const Block& block, Verified& verified) { fetch_unless_cached(block, verified); });
}

void MappedBlocks::load(const PageParts& parts) const {
  const int64_t changed = file_->change_time();
  // A second change within the same tick would not show.
  const bool settled =
      std::abs(nanoseconds_on<std::chrono::system_clock>() - changed) > kFileClockTick;
  for_each_block(parts, [&](const Block& block, Verified& verified) {
    fetch_unless_cached(block, verified);
    if (verified.verified_change != changed) {
      file_->verify(block);
      if (settled) verified.verified_change = changed;
    }
    // Threads that meet an unmapped huge page together put each other to sleep. Small pages are
    // left for them to map in parallel.
    for (int64_t offset = block.offset; offset < block.end();
         offset += kBytesPerWrite - offset % kBytesPerWrite) {
      static_cast<void>(*reinterpret_cast<const volatile uint8_t*>(address_of(offset)));
    }
  });
}

}  // namespace hornbeam
