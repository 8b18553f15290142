#pragma once

#include <atomic>
#include <cstddef>
#include <string>

namespace hornbeam {

// A file mapped into memory. Where the system cannot supply a page, because the file was cut short
// or the disk failed, the process gets no SIGBUS: the whole mapping turns into zeros, and `lost` is
// pointed at `name`. Whoever reads the mapping must look at `lost` before trusting a result.
class FileMapping {
 public:
  using Loss = std::atomic<const std::string*>;

  // `name` and `lost` must outlive the mapping, but the descriptor need not. Throws a FileError.
  FileMapping(int descriptor, size_t bytes, bool writable, const std::string& name, Loss& lost);
  ~FileMapping();
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool holds(const void* address) const;

  // Takes the first `bytes` out of resident memory. They stay in the file, and in the system's
  // cache if that has room.
  void drop(size_t bytes);

 private:
  friend class FaultGuard;

  std::byte* data_;
  size_t size_;
  bool writable_;
  const std::string& name_;
  Loss& lost_;
  unsigned drops_ = 0;
};

}  // namespace hornbeam
