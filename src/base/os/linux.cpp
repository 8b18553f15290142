#include <fcntl.h>
#include <linux/futex.h>
#include <linux/limits.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <sstream>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/os/linux_cgroups.h"
#include "base/os/posix.h"
#include "base/portable.h"

namespace hornbeam::os {
namespace {

int cores_in_affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

class ResidentFiles {
 public:
  int64_t bytes() {
    if (process_ != getpid()) {
      statistics_ = File(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
      process_ = getpid();
    }
    std::array<char, 256> text{};
    if (pread(statistics_.descriptor(), text.data(), text.size() - 1, 0) < 0) {
      process_ = 0;
      throw FileError("cannot keep to a memory limit, because /proc/self/statm cannot be read");
    }
    int64_t pages[3] = {};
    std::istringstream(text.data()) >> pages[0] >> pages[1] >> pages[2];
    return pages[2] * page_bytes();
  }

 private:
  File statistics_;
  pid_t process_ = 0;  // the one that they report on
};

// It has no name in any file system. Others reach it through the creator's descriptor.
class MemoryFile final : public MappedSharedMemory {
 public:
  MemoryFile(File file, size_t bytes)
      : MappedSharedMemory(file.descriptor(), bytes), file_(std::move(file)) {}

  std::string path() const override {
    return join_text("/proc/", getpid(), "/fd/", file_.descriptor());
  }
  void close_path() override { file_ = File(); }

  void sleep(std::atomic<uint32_t>& word, uint32_t seen,
             std::chrono::milliseconds longest) override {
    const timespec nap{longest.count() / 1000, longest.count() % 1000 * 1'000'000};
    syscall(SYS_futex, &word, FUTEX_WAIT, seen, &nap);
  }
  void wake(std::atomic<uint32_t>& word, uint32_t /*sleepers*/) override {
    syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
  }

 private:
  File file_;
};

}  // namespace

void copy_access_list(const std::filesystem::path& original, int descriptor, bool keeps_group) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(original.c_str(), kAccessList, list.data(), list.size());
  if (keeps_group && size > 0) {
    checked([&] { return fsetxattr(descriptor, kAccessList, list.data(), size, 0); });
  } else {
    fremovexattr(descriptor, kAccessList);  // the folder may have handed one down
  }
}

int64_t change_time_of(const struct stat& status) {
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

bool is_lost_page(const siginfo_t& cause) { return cause.si_code == BUS_ADRERR; }

void reserve(int descriptor, int64_t bytes) {
  if (const int failure = posix_fallocate(descriptor, 0, bytes); failure != 0) {
    throw std::system_error(failure, std::generic_category());
  }
}

// Moving a fresh mapping of the same file over the emptied page tables frees them.
void forget_dropped_pages(std::byte* data, size_t bytes) noexcept {
  void* fresh = mremap(data, 0, bytes, MREMAP_MAYMOVE);
  if (fresh != MAP_FAILED &&
      mremap(fresh, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, data) == MAP_FAILED) {
    munmap(fresh, bytes);
  }
}

std::optional<bool> is_cached(const MappedRange& range) {
  const MappedRange whole = from_page_start(range);
  const int64_t pages = ceil_div(whole.bytes, page_bytes());
  // cachestat, from Linux 6.5, counts a huge page at once, where mincore looks up each small one.
  constexpr int kCachestat = 451;
  const std::array place{whole.offset, whole.bytes};
  std::array<int64_t, 5> counts{};
  if (syscall(kCachestat, whole.descriptor, place.data(), counts.data(), 0) == 0) {
    return counts[0] >= pages;
  }
  std::vector<unsigned char> cached(pages);
  mincore(whole.mapping + whole.offset, whole.bytes, cached.data());
  return std::ranges::all_of(cached, [](unsigned char flags) { return (flags & 1) != 0; });
}

void read_ahead(const MappedRange& range) noexcept {
  constexpr int64_t kPerRequest = 1 << 17;  // as much as every configuration will read
  for (int64_t done = 0; done < range.bytes; done += kPerRequest) {
    posix_fadvise(range.descriptor, range.offset + done, lesser(kPerRequest, range.bytes - done),
                  POSIX_FADV_WILLNEED);
  }
}

void prefer_huge_pages(void* data, size_t bytes) noexcept { madvise(data, bytes, MADV_HUGEPAGE); }

void trim_heap() noexcept {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

int64_t available_bytes() {
  const int64_t system = 1024 * entry_of("/proc/meminfo", "MemAvailable:").value_or(0);
  return std::min(system, Cgroups().memory_left().value_or(system));
}

std::function<int64_t()> resident_file_meter() {
  return [files = std::make_shared<ResidentFiles>()] { return files->bytes(); };
}

std::unique_ptr<SharedMemory> SharedMemory::create(const std::string& name, size_t bytes) {
  File file(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (ftruncate(file.descriptor(), static_cast<off_t>(bytes)) != 0) return nullptr;
  auto memory = std::make_unique<MemoryFile>(std::move(file), bytes);
  return memory->data() != nullptr ? std::move(memory) : nullptr;
}

std::unique_ptr<SharedMemory> SharedMemory::attach(const std::string& name, size_t bytes,
                                                   const std::string& path) {
  std::error_code absent;
  const std::string target = std::filesystem::read_symlink(path, absent);
  if (!target.starts_with("/memfd:" + name)) return nullptr;
  auto memory = std::make_unique<MemoryFile>(File(open(path.c_str(), O_RDWR | O_CLOEXEC)), bytes);
  memory->close_path();
  return memory->data() != nullptr ? std::move(memory) : nullptr;
}

int available_cores() {
  static const std::optional<int64_t> quota = Cgroups().core_quota();
  return static_cast<int>(std::min<int64_t>(cores_in_affinity_mask(), quota.value_or(INT32_MAX)));
}

// The linker's option "nodelete" keeps the library loaded.
void start_thread(std::function<void()> run) { std::thread(std::move(run)).detach(); }

}  // namespace hornbeam::os
