#include "base/file_mapping.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <functional>
#include <mutex>
#include <vector>

#include "base/error.h"

namespace hornbeam {

// Handles SIGBUS from the first mapping on, and passes on every signal that is not about one.
class FaultGuard {
 public:
  static FaultGuard& of_this_process() {
    static FaultGuard* const guard = [] {
      auto* made = new FaultGuard;
      struct sigaction action{};
      action.sa_sigaction = on_signal;
      action.sa_flags = SA_SIGINFO | SA_ONSTACK;
      sigaction(SIGBUS, &action, &made->previous_);
      const auto unlock = [] { of_this_process().mutex_.unlock(); };
      pthread_atfork([] { of_this_process().mutex_.lock(); }, unlock, unlock);
      return made;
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
  static void on_signal(int number, siginfo_t* cause, void* context) {
    FaultGuard& guard = of_this_process();
    if (cause->si_code == BUS_ADRERR && guard.blank_out(cause->si_addr)) return;
    const struct sigaction& previous = guard.previous_;
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
      sigaction(number, &previous, nullptr);
      static_cast<void>(raise(number));
    } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
      previous.sa_sigaction(number, cause, context);
    } else {
      previous.sa_handler(number);
    }
  }

  // The lock is safe in a handler, since no thread touches a mapping while holding it.
  bool blank_out(const void* address) {
    const std::lock_guard lock(mutex_);
    for (const FileMapping* mapping : mappings_) {
      if (!mapping->holds(address)) continue;
      mapping->lost_ = &mapping->name_;
      return mmap(mapping->data_, mapping->size_, mapping->protection_,
                  MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
    }
    return false;
  }

  std::mutex mutex_;
  std::vector<const FileMapping*> mappings_;
  struct sigaction previous_{};
};

FileMapping::FileMapping(int descriptor, size_t bytes, bool writable, const std::string& name,
                         Loss& lost)
    : size_(bytes),
      protection_(writable ? PROT_READ | PROT_WRITE : PROT_READ),
      name_(name),
      lost_(lost) {
  void* address = mmap(nullptr, bytes, protection_, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) throw FileError("cannot map ", name, ": ", std::strerror(errno));
  data_ = static_cast<std::byte*>(address);
  FaultGuard::of_this_process().add(this);
}

FileMapping::~FileMapping() {
  FaultGuard::of_this_process().remove(this);
  munmap(data_, size_);
}

bool FileMapping::holds(const void* address) const {
  const std::less<const void*> before;
  return !before(address, data_) && before(address, data_ + size_);
}

void FileMapping::drop(size_t bytes) {
  madvise(data_, bytes, MADV_DONTNEED);
  // The emptied page tables stay, and each drop reads them all, which would take time with the
  // square of the file's size. Moving a fresh mapping of the same file over them frees them.
  constexpr unsigned kDropsPerRenewal = 32;
  if (++drops_ % kDropsPerRenewal != 0) return;
  void* fresh = mremap(data_, 0, bytes, MREMAP_MAYMOVE);
  if (fresh != MAP_FAILED &&
      mremap(fresh, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, data_) == MAP_FAILED) {
    munmap(fresh, bytes);
  }
}

}  // namespace hornbeam
