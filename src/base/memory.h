#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/portable.h"

namespace hornbeam {

// The CPU, or one CUDA device.
struct Device {
  int cuda_ordinal = -1;

  bool is_cuda() const { return cuda_ordinal >= 0; }
  bool operator==(const Device&) const = default;
};

// Whether a Budget may put an array somewhere slower than the device's own memory.
enum class Residence : uint8_t {
  kPageable,
  kResident,
  kLast,  // pageable, and resident only if there is room after all others
};

// What shared code needs to know in order to size its work for a device. None changes a result.
struct DeviceTraits {
  int64_t rows_per_launch;  // enough to keep the device busy
  int64_t longest_walk;     // one thread may visit this many rows before a parallel sort is quicker
  int32_t tile_rows;        // the fewest rows that one thread should read together
  int32_t tile_values;      // how many values stay in a thread's own cache
  bool launches_are_costly;  // so that a few large launches beat many that stay in the cache
};

// The memory of one device. There is one object per device, which lives as long as the process.
// Operations take effect in the order of the calls, along with that device's kernels.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual Device device() const = 0;
  virtual DeviceTraits traits() const = 0;
  // Whether ordinary code can read and write the arrays. Otherwise only copy() and kernels can.
  bool is_host() const { return device() == Device(); }
  virtual int64_t available_bytes() const = 0;

  // Uninitialised, and followed by kPadding readable bytes so that vector loads may overrun.
  virtual std::shared_ptr<void> allocate(size_t bytes,
                                         Residence residence = Residence::kPageable) = 0;
  virtual void fill_zero(void* to, size_t bytes) = 0;

  // Either end may be on the host. A host end is finished with when the call returns.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;

  // Returns once all queued work has finished, and throws if any of it failed.
  virtual void synchronize() = 0;

  // Calls task(index, worker) as Threads(width).run does. Each task's operations follow those
  // queued before the call and precede those queued after it, but tasks are in no order with each
  // other. Their warnings reach the caller afterwards, in the order of the tasks.
  using Task = std::function<void(int64_t, int)>;
  virtual void run_side_by_side(int width, int64_t tasks, const Task& task);

  static constexpr size_t kPadding = 256;
};

Memory& host_memory();

// Copies between the memories of any two devices, in order with the work of both.
void copy_between(Memory& target, void* to, Memory& source, const void* from, size_t bytes);

// An array in some device's memory. Copies of a Buffer share the array.
template <class T>
class Buffer {
 public:
  Buffer() = default;

  Buffer(Memory& memory, int64_t size, Residence residence = Residence::kPageable)
      : memory_(&memory), size_(size) {
    if (size < 0 || static_cast<uint64_t>(size) > (SIZE_MAX / 2) / sizeof(T)) {
      throw InputError("cannot allocate an array of ", size, " elements");
    }
    if (size > 0) storage_ = memory.allocate(bytes(), residence);
  }

  // Adopts `size` elements that are followed by Memory::kPadding readable bytes.
  Buffer(Memory& memory, std::shared_ptr<void> storage, int64_t size)
      : memory_(&memory), storage_(std::move(storage)), size_(size) {}

  static Buffer zeros(Memory& memory, int64_t size) {
    Buffer buffer(memory, size);
    memory.fill_zero(buffer.data(), buffer.bytes());
    return buffer;
  }

  static Buffer from_host(Memory& memory, std::span<const T> values) {
    Buffer buffer(memory, static_cast<int64_t>(values.size()));
    memory.copy(buffer.data(), values.data(), buffer.bytes());
    return buffer;
  }

  std::shared_ptr<const void> owner() const { return storage_; }

  // Null when empty.
  T* data() const { return static_cast<T*>(storage_.get()); }
  int64_t size() const { return size_; }
  size_t bytes() const { return static_cast<size_t>(size_) * sizeof(T); }
  bool empty() const { return size_ == 0; }
  Memory& memory() const { return *memory_; }

  std::vector<T> to_host() const { return to_host(0, size_); }

  std::vector<T> to_host(int64_t first, int64_t count) const {
    std::vector<T> values(static_cast<size_t>(count));
    memory_->copy(values.data(), data() + first, values.size() * sizeof(T));
    return values;
  }

  Buffer copied_to(Memory& target) const {
    Buffer copy(target, size_);
    copy_between(target, copy.data(), *memory_, data(), bytes());
    return copy;
  }

  // This array if it already lies in `target`, otherwise a copy there.
  Buffer on(Memory& target) const { return memory_ == &target ? *this : copied_to(target); }

  // For scratch space: makes room for `size` elements in `memory`, dropping the contents if it
  // must.
  void ensure(Memory& memory, int64_t size, Residence residence = Residence::kPageable) {
    if (memory_ == &memory && size_ >= size) return;
    *this = Buffer();
    *this = Buffer(memory, size, residence);
  }

  // Makes resident room for at least `size` elements in `memory`, keeping the contents.
  void grow(Memory& memory, int64_t size) {
    if (size_ >= size) return;
    const Buffer larger(memory, 2 * size, Residence::kResident);
    memory.copy(larger.data(), data(), bytes());
    *this = larger;
  }

 private:
  Memory* memory_ = &host_memory();
  std::shared_ptr<void> storage_;
  int64_t size_ = 0;
};

}  // namespace hornbeam
