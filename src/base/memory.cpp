#include "base/memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace hornbeam {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

class HostMemory final : public Memory {
 public:
  Device device() const override { return {}; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    // Kernels gather rows from all over a large array, so huge pages save many TLB misses.
    const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
    const size_t padded = ceil_div(bytes + kPadding, kCacheLine) * kCacheLine;
    void* block = nullptr;
    if (posix_memalign(&block, alignment, padded) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (alignment == kHugePage) madvise(block, padded, MADV_HUGEPAGE);
#endif
    return {block, std::free};
  }

  void fill_zero(void* to, size_t bytes) override {
    if (bytes > 0) std::memset(to, 0, bytes);
  }

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void synchronize() override {}
};

}  // namespace

Memory& host_memory() {
  static HostMemory memory;
  return memory;
}

void copy_between(Memory& target, void* to, Memory& source, const void* from, size_t bytes) {
  if (&source == &target || !source.device().is_cuda()) return target.copy(to, from, bytes);
  target.synchronize();
  source.copy(to, from, bytes);
  source.synchronize();
}

}  // namespace hornbeam
