#include <fcntl.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <pthread.h>
#include <sys/acl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <thread>
#include <type_traits>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"
#include "base/os/posix.h"
#include "base/portable.h"

namespace hornbeam::os {
namespace {

// The system takes at most 31 bytes.
std::string object_name(const std::string& name) {
  return join_text("/hornbeam-", std::hex, checksum(std::as_bytes(std::span(name))));
}

class SharedObject final : public MappedSharedMemory {
 public:
  // `path` is empty in a process that attaches.
  SharedObject(const File& file, size_t bytes, std::string path)
      : MappedSharedMemory(file.descriptor(), bytes), path_(std::move(path)) {}
  ~SharedObject() override { close_path(); }

  std::string path() const override { return path_; }
  void close_path() override {
    if (!path_.empty()) shm_unlink(std::exchange(path_, {}).c_str());
  }

  // Before macOS 14.4 there is no public call that waits on an address, so this looks often.
  void sleep(std::atomic<uint32_t>& word, uint32_t seen,
             std::chrono::milliseconds longest) override {
    const auto end = std::chrono::steady_clock::now() + longest;
    while (word == seen && std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  void wake(std::atomic<uint32_t>& /*word*/, uint32_t /*sleepers*/) override {}

 private:
  std::string path_;
};

}  // namespace

// Entries name their users and groups, so they mean the same whichever group the file has.
void copy_access_list(const std::filesystem::path& original, int descriptor, bool /*keeps_group*/) {
  using List = std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)>;
  if (const List list{acl_get_file(original.c_str(), ACL_TYPE_EXTENDED), acl_free}) {
    checked([&] { return acl_set_fd_np(descriptor, list.get(), ACL_TYPE_EXTENDED); });
  } else {
    // The folder may have handed one down.
    acl_set_fd_np(descriptor, List(acl_init(0), acl_free).get(), ACL_TYPE_EXTENDED);
  }
}

int64_t change_time_of(const struct stat& status) {
  return status.st_ctimespec.tv_sec * 1'000'000'000 + status.st_ctimespec.tv_nsec;
}

// On Arm, the code does not tell one fault from another.
bool is_lost_page(const siginfo_t& cause) {
  return cause.si_code == BUS_ADRERR || cause.si_code == BUS_ADRALN;
}

void reserve(int descriptor, int64_t bytes) {
  fstore_t space{.fst_flags = F_ALLOCATEALL, .fst_posmode = F_PEOFPOSMODE, .fst_length = bytes};
  // Network file systems reserve nothing.
  checked(
      [&] { return fcntl(descriptor, F_PREALLOCATE, &space) < 0 && errno != ENOTSUP ? -1 : 0; });
  checked([&] { return ftruncate(descriptor, bytes); });
}

void forget_dropped_pages(std::byte* /*data*/, size_t /*bytes*/) noexcept {}

std::optional<bool> is_cached(const MappedRange& range) {
  const MappedRange whole = from_page_start(range);
  std::vector<char> cached(ceil_div(whole.bytes, page_bytes()));
  mincore(whole.mapping + whole.offset, whole.bytes, cached.data());
  return std::ranges::all_of(cached, [](char flags) { return (flags & MINCORE_INCORE) != 0; });
}

void read_ahead(const MappedRange& range) noexcept {
  radvisory advice{range.offset, static_cast<int>(lesser<int64_t>(range.bytes, INT32_MAX))};
  fcntl(range.descriptor, F_RDADVISE, &advice);
}

void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) noexcept {}

void trim_heap() noexcept { malloc_zone_pressure_relief(nullptr, 0); }

int64_t available_bytes() {
  static const host_t host = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count);
  return (int64_t{pages.free_count} + pages.inactive_count) * page_bytes();
}

std::function<int64_t()> resident_file_meter() {
  return [] {
    task_vm_info_data_t memory{};
    mach_msg_type_number_t count = TASK_VM_INFO_REV0_COUNT;
    if (task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&memory), &count) !=
        KERN_SUCCESS) {
      throw FileError("cannot keep to a memory limit, because the system does not report its use");
    }
    return static_cast<int64_t>(memory.external);
  };
}

std::unique_ptr<SharedMemory> SharedMemory::create(const std::string& name, size_t bytes) {
  const std::string path = object_name(name);
  const File file(shm_open(path.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600));
  if (file.descriptor() < 0) return nullptr;
  const bool has_size = ftruncate(file.descriptor(), static_cast<off_t>(bytes)) == 0;
  auto memory = std::make_unique<SharedObject>(file, bytes, path);
  return has_size && memory->data() != nullptr ? std::move(memory) : nullptr;
}

std::unique_ptr<SharedMemory> SharedMemory::attach(const std::string& name, size_t bytes,
                                                   const std::string& path) {
  if (path != object_name(name)) return nullptr;
  auto memory = std::make_unique<SharedObject>(File(shm_open(path.c_str(), O_RDWR)), bytes, "");
  return memory->data() != nullptr ? std::move(memory) : nullptr;
}

int available_cores() { return std::max(1, static_cast<int>(std::thread::hardware_concurrency())); }

// The system never unloads a library that has thread-local variables.
void start_thread(std::function<void()> run) {
  using Run = std::function<void()>;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, size_t{8} << 20);  // as on Linux; the default is 512 KiB
  auto owned = std::make_unique<Run>(std::move(run));
  const auto start = [](void* given) -> void* {
    (*std::unique_ptr<Run>(static_cast<Run*>(given)))();
    return nullptr;
  };
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, start, owned.get());
  pthread_attr_destroy(&attributes);
  if (failure != 0) throw std::system_error(failure, std::generic_category());
  static_cast<void>(owned.release());
}

}  // namespace hornbeam::os
