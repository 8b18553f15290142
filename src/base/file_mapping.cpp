#include "base/file_mapping.h"

#include <functional>
#include <mutex>
#include <vector>

#include "base/files.h"
#include "base/os.h"

namespace hornbeam {

// Recovers from lost pages, from the first mapping on.
class FaultGuard {
 public:
  static FaultGuard& of_this_process() {
    static FaultGuard* const guard = [] {
      os::on_lost_page([](const void* address) { return of_this_process().blank_out(address); });
      const auto unlock = [] { of_this_process().mutex_.unlock(); };
      os::around_fork([] { of_this_process().mutex_.lock(); }, unlock, unlock);
      return new FaultGuard;
    }();
    return *guard;
  }

  void add(const FileMapping* mapping) {
    const std::lock_guard lock(mutex_);
    mappings_.push_back(mapping);
  }

  void remove(const FileMapping* mapping) {
    const std::lock_guard lock(mutex_);
    std::erase(mappings_, mapping);
  }

 private:
  // The lock is safe in a signal handler, since no thread touches a mapping while holding it.
  bool blank_out(const void* address) {
    const std::lock_guard lock(mutex_);
    for (const FileMapping* mapping : mappings_) {
      if (!mapping->holds(address)) continue;
      mapping->lost_ = &mapping->name_;
      return os::replace_with_zeros(mapping->data_, mapping->size_, mapping->writable_);
    }
    return false;
  }

  std::mutex mutex_;
  std::vector<const FileMapping*> mappings_;
};

FileMapping::FileMapping(int descriptor, size_t bytes, bool writable, const std::string& name,
                         Loss& lost)
    : data_(trying_to("map", name, [&] { return os::map_file(descriptor, bytes, writable); })),
      size_(bytes),
      writable_(writable),
      name_(name),
      lost_(lost) {
  FaultGuard::of_this_process().add(this);
}

FileMapping::~FileMapping() {
  FaultGuard::of_this_process().remove(this);
  os::unmap_file(data_, size_);
}

bool FileMapping::holds(const void* address) const {
  const std::less<const void*> before;
  return !before(address, data_) && before(address, data_ + size_);
}

void FileMapping::drop(size_t bytes) {
  os::drop_pages(data_, bytes);
  // The emptied page tables stay, and each drop reads them all, which would take time with the
  // square of the file's size.
  constexpr unsigned kDropsPerRenewal = 32;
  if (++drops_ % kDropsPerRenewal == 0) os::forget_dropped_pages(data_, bytes);
}

}  // namespace hornbeam
