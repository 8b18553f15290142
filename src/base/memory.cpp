#include "base/memory.h"

#include <cstring>

#include "base/budget.h"
#include "base/caller.h"
#include "base/os.h"
#include "base/threads.h"

namespace hornbeam {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Calls use(first, count) for blocks that cover `bytes`, each small enough to be a step.
template <class Use>
void in_blocks(size_t bytes, const Use& use) {
  const size_t block = bytes > kHugePage / 2 && is_paging() ? kHugePage / 2 : bytes;
  for (size_t first = 0; first < bytes; first += block) {
    use(first, lesser(block, bytes - first));
    if (bytes >= kHugePage / 32) end_step();
  }
}

class HostMemory final : public Memory {
 public:
  Device device() const override { return {}; }
  DeviceTraits traits() const override {
    return {.rows_per_launch = 1 << 18,
            .longest_walk = 1 << 16,
            .tile_rows = 256,
            .tile_values = 1 << 16};
  }

  int64_t available_bytes() const override { return os::available_bytes(); }

  std::shared_ptr<void> allocate(size_t bytes, Residence residence) override {
    if (Budget* budget = Budget::current()) return budget->allocate_on_host(bytes, residence);
    // Kernels gather rows from all over a large array, so huge pages save many TLB misses.
    const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
    const size_t padded = ceil_div(bytes + kPadding, kCacheLine) * kCacheLine;
    void* block = os::allocate_aligned(padded, alignment);
    if (alignment == kHugePage) os::prefer_huge_pages(block, padded);
    return {block, os::free_aligned};
  }

  void fill_zero(void* to, size_t bytes) override {
    in_blocks(bytes, [&](size_t first, size_t count) {
      std::memset(static_cast<std::byte*>(to) + first, 0, count);
    });
  }

  void copy(void* to, const void* from, size_t bytes) override {
    in_blocks(bytes, [&](size_t first, size_t count) {
      std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                  count);
    });
  }

  void synchronize() override {}
};

}  // namespace

void Memory::run_side_by_side(int width, int64_t tasks, const Task& task) {
  if (width == 1) return Threads(1).run(tasks, task);
  std::vector<std::vector<std::string>> warnings(tasks);
  Threads(width).run(tasks, [&](int64_t index, int worker) {
    Caller caller = current_caller(false);
    caller.warn = [&](const std::string& message) { warnings[index].push_back(message); };
    const CallerScope scope(caller);
    task(index, worker);
  });
  for (const std::vector<std::string>& own : warnings) {
    for (const std::string& message : own) warn(message);
  }
}

Memory& host_memory() {
  static HostMemory memory;
  return memory;
}

void copy_between(Memory& target, void* to, Memory& source, const void* from, size_t bytes) {
  if (&source == &target || source.is_host()) return target.copy(to, from, bytes);
  target.synchronize();
  source.copy(to, from, bytes);
  source.synchronize();
}

}  // namespace hornbeam
