#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/memory.h"
#include "base/os.h"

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
// arrays that must stay resident, and two for the others, of which a step may take a quarter.
// Mapped files stay resident in whatever is left. Threads may share a budget.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  // A limit that is too small acts as the smallest possible one until require() refuses it.
  static std::shared_ptr<Budget> create(MemoryLimits limits);
  ~Budget();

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

  // The system caches and maps a file in the pieces that it was written in, and mapping costs about
  // as much for a large piece as for a small one. This is the largest that a step has room for.
  int64_t piece_bytes() const;

  // Maps a file for reading. The mapping may outlive the descriptor. `name` is for messages.
  std::shared_ptr<void> map_file(int descriptor, size_t bytes, const std::string& name);

  // Whether some mapped memory has no room to stay resident.
  bool is_paging() const;

  // Whether resident arrays of this size would still leave some room for others.
  bool has_room(const Memory& memory, int64_t bytes) const;

  // For Memory's implementations.
  std::shared_ptr<void> allocate_on_host(size_t bytes, Residence residence);
  // Counts the bytes while the result lives. Null if they are pageable and do not fit.
  std::shared_ptr<void> claim(const Memory& memory, size_t bytes, Residence residence);

 private:
  friend int64_t end_step();
  friend int64_t end_step_of(int64_t length);
  friend void prepare_to_write(void* data, size_t bytes);

  struct State;

  explicit Budget(MemoryLimits limits);

  int64_t overhead(const Memory& memory) const;
  int64_t limit(const Memory& memory) const;
  int64_t limit_for(int64_t share, const Memory& memory) const;
  int64_t huge_page_slack() const;
  std::shared_ptr<void> map(int descriptor, size_t bytes, const std::string& name, bool writable,
                            int64_t piece, Residence residence);
  std::shared_ptr<void> spill(size_t bytes, Residence residence);
  int64_t room(const Memory& memory) const;
  int64_t give_back_if_due();
  void give_back();

  MemoryLimits limits_;
  std::unique_ptr<State> state_;
};

// Makes `budget`, which may be null, the thread's current one while the scope lives. `rows`, if
// known, are those of the matrix in use, and tell how many planes an array has.
//
// The budget is not an argument, because every allocation and every long loop would have to pass it
// on. Three rules keep it predictable:
// - A call that works on a matrix opens a scope with that matrix's budget. Threads of the pool have
//   none, so large arrays are allocated before their work starts.
// - An array counts against the budget that was current when it was allocated, until it is freed.
// - What outlives the call and is no part of the matrix, such as a result or a cached scorer, is
//   made in a scope without a budget, as by `uncounted`. An iterator's own code also runs in one.
class BudgetScope {
 public:
  explicit BudgetScope(std::shared_ptr<Budget> budget, int64_t rows = 0);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

 private:
  std::shared_ptr<Budget> budget_;
  Budget* previous_;
  int64_t previous_rows_;
};

// Returns make(), whose arrays no budget counts.
template <class Make>
auto uncounted(const Make& make) {
  const BudgetScope scope(nullptr);
  return make();
}

// A file in `directory` that vanishes however the process ends. Throws a FileError.
os::File open_private_file(const std::filesystem::path& directory);

// How messages speak of such a file.
std::string name_of_cache(const std::filesystem::path& directory);

// Whether the current budget, if there is one, is paging.
bool is_paging();

// Maps the part of a paged array that threads are about to write in this step. It only saves time:
// threads that meet an unmapped piece together each wait for all the others.
void prepare_to_write(void* data, size_t bytes);

// Ends a step, which touched at most a page of page_rows() rows or half a share of mapped memory,
// and returns about how much if is_paging(). Throws a FileError if a mapped file has failed, in
// which case the step read zeros.
int64_t end_step();

// Ends a step over `length` items, and returns how many the next may have. Needs a current budget.
int64_t end_step_of(int64_t length);

// Calls step(begin, end) for consecutive ranges that cover `count` items: one range, unless paging.
// Their length follows the memory that they touch, so items may read from anywhere.
template <class Step>
void in_steps(int64_t count, const Step& step) {
  if (!is_paging()) {
    step(int64_t{0}, count);
    end_step();
    return;
  }
  for (int64_t begin = 0, length = 4; begin < count; length = end_step_of(length)) {
    const int64_t end = lesser(count, begin + length);
    step(begin, end);
    begin = end;
  }
}

// How many rows to work on at a time, if each needs this much resident scratch space: enough to
// keep the device busy, and within a quarter of a share of the current budget.
inline int64_t rows_per_slice(const Memory& memory, int64_t bytes_per_row) {
  const int64_t enough = memory.traits().rows_per_launch;
  const Budget* budget = Budget::current();
  return budget == nullptr ? enough : lesser(enough, budget->share(memory) / 4 / bytes_per_row);
}

}  // namespace hornbeam
