#pragma once

#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "base/memory.h"

namespace hornbeam {

// An absent limit is half of the memory that is available, or most of a GPU's.
struct MemoryLimits {
  std::optional<int64_t> host_bytes;
  std::optional<int64_t> device_bytes;
  int64_t reserved_host_bytes = 0;  // the part of `host_bytes` that the caller uses to read files
  std::filesystem::path directory;  // for temporary files
};

// Keeps the memory that the engine adds to a process within limits. While a BudgetScope lives, the
// thread's arrays are counted against its budget, and those that do not fit lie in a private file
// that is mapped into memory, or for a GPU in pinned host memory. Code that walks large arrays does
// so in steps, between which mapped pages are given back to the system.
//
// After a fixed overhead, a limit is cut into four shares: one for what a step touches, one for
// arrays that must stay resident, and two for the others. Mapped files stay resident in whatever is
// left. Threads may share a budget.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  // A limit that is too small acts as the smallest possible one until require() refuses it.
  static std::shared_ptr<Budget> create(MemoryLimits limits);

  // Null outside any scope, and on the pool's threads.
  static Budget* current();

  const MemoryLimits& limits() const { return limits_; }

  // The size of one share on that device.
  int64_t share(const Memory& memory = host_memory()) const;

  // Throws an InputError that gives the smallest limit whose shares have `bytes`, unless this one's
  // do.
  void require(int64_t bytes, const Memory& memory = host_memory()) const;

  // How many rows of this many stored bytes make a page, with room for what training keeps per row.
  int64_t page_rows(double bytes_per_row) const;

  // Maps part of a file for reading, from an offset that is a multiple of kMapAlignment. The file
  // must have Memory::kPadding more bytes. The mapping may outlive the descriptor.
  std::shared_ptr<void> map_file(int descriptor, int64_t offset, size_t bytes);
  static constexpr int64_t kMapAlignment = 1 << 16;

  // Whether some mapped memory has no room to stay resident.
  bool is_paging() const;

  // Whether resident arrays of this size would still leave some room for others.
  bool has_room(const Memory& memory, int64_t bytes) const;

  // For Memory's implementations.
  std::shared_ptr<void> allocate_on_host(size_t bytes, Residence residence);
  // Counts the bytes while the result lives. Null if they are pageable and do not fit.
  std::shared_ptr<void> claim(const Memory& memory, size_t bytes, Residence residence);
  std::shared_ptr<void> claim_pinned(size_t bytes);

 private:
  friend int64_t end_step();

  struct Mapping {
    void* address;
    size_t bytes;
  };

  explicit Budget(MemoryLimits limits);

  int64_t overhead(const Memory& memory) const;
  int64_t limit(const Memory& memory) const;
  std::shared_ptr<void> map(int descriptor, int64_t offset, size_t bytes, int protection,
                            Residence residence);
  std::shared_ptr<void> spill(size_t bytes, Residence residence);
  int64_t room(const Memory& memory) const;
  int64_t give_back_if_due();
  void give_back();

  MemoryLimits limits_;
  mutable std::optional<int64_t> default_device_bytes_;
  mutable std::recursive_mutex mutex_;
  int64_t claimed_[2][2] = {};  // by host or GPU, and by whether they must stay resident
  std::list<Mapping> mappings_;
  int64_t mapped_bytes_ = 0;
  int64_t resident_after_giving_back_ = 0;
  int64_t resident_at_last_step_ = 0;
};

// Makes `budget`, which may be null, the thread's current one while the scope lives.
class BudgetScope {
 public:
  explicit BudgetScope(std::shared_ptr<Budget> budget);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

 private:
  std::shared_ptr<Budget> budget_;
  Budget* previous_;
};

// A file in `directory` that has no name, so that it vanishes however the process ends. The caller
// closes it. Throws a FileError.
int open_private_file(const std::filesystem::path& directory);

// Gives back to the system what the heap has kept of freed memory.
void trim_heap();

// Whether the current budget, if there is one, is paging.
bool is_paging();

// Ends a step, which touched at most half a share of mapped memory, and returns about how much.
// Does nothing unless is_paging().
int64_t end_step();

// Calls step(begin, end) for consecutive ranges that cover `count` items: one range, unless paging.
// Their length follows the memory that they touch, so items may read from anywhere.
template <class Step>
void in_steps(int64_t count, const Step& step) {
  if (!is_paging()) return step(int64_t{0}, count);
  constexpr int64_t kLeast = 16;
  const int64_t share = Budget::current()->share();
  for (int64_t begin = 0, length = kLeast; begin < count;) {
    const int64_t end = lesser(count, begin + length);
    step(begin, end);
    begin = end;
    const bool touched_much = end_step() > share / 4;
    length = clamped(touched_much ? length / 2 : length * 2, kLeast, share / 256);
  }
}

}  // namespace hornbeam
