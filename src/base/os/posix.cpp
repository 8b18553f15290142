// What Linux and macOS do alike.
#include "base/os/posix.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <tuple>

namespace hornbeam::os {
namespace {

namespace fs = std::filesystem;

// macOS refuses to move more than this at once.
constexpr int64_t kMostBytes = INT32_MAX;

File open_file(const fs::path& path, int flags, mode_t mode = 0) {
  return File(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); }));
}

// Gives a private file the group, access control list, mode and owner of `original`, in an order
// that never admits anyone else.
void copy_permissions(const fs::path& original, int descriptor) {
  struct stat old{};
  struct stat now{};
  checked([&] { return ::stat(original.c_str(), &old); });
  checked([&] { return ::fstat(descriptor, &now); });
  const bool keeps_group = now.st_gid == old.st_gid || ::fchown(descriptor, -1, old.st_gid) == 0;
  copy_access_list(original, descriptor, keeps_group);

  mode_t mode = old.st_mode & ACCESSPERMS;
  // Another group gets only what everyone had.
  if (!keeps_group) mode &= ~S_IRWXG | (mode << 3);
  // File systems that give all files one mode refuse the call.
  if (mode != (now.st_mode & ACCESSPERMS)) checked([&] { return ::fchmod(descriptor, mode); });
  std::ignore = ::fchown(descriptor, old.st_uid, -1);  // only root may give a file away
}

int protection(bool writable) { return writable ? PROT_READ | PROT_WRITE : PROT_READ; }

bool (*recover_page)(const void*) = nullptr;
struct sigaction previous_action{};

void on_bus_error(int number, siginfo_t* cause, void* context) {
  if (is_lost_page(*cause) && recover_page(cause->si_addr)) return;
  if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
    sigaction(number, &previous_action, nullptr);
    static_cast<void>(raise(number));
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(number, cause, context);
  } else {
    previous_action.sa_handler(number);
  }
}

}  // namespace

void close(int descriptor) noexcept { ::close(descriptor); }

File open_to_read(const fs::path& path) { return open_file(path, O_RDONLY); }

File open_to_write(const fs::path& path) { return open_file(path, O_WRONLY); }

File duplicate(int descriptor) {
  return File(checked([&] { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }));
}

File create_private_file(const fs::path& directory) {
  std::string name;
  File file(checked([&] {
    name = directory / "hornbeam-XXXXXX";
    return mkostemp(name.data(), O_CLOEXEC);
  }));
  unlink(name.c_str());
  return file;
}

File create_draft(const fs::path& draft, const fs::path& target) {
  const bool replaces = fs::exists(target);
  // A rename would pay no heed to a file being read-only.
  if (replaces) checked([&] { return ::access(target.c_str(), W_OK); });
  return open_file(draft, O_WRONLY | O_CREAT | O_EXCL, replaces ? 0600 : 0666);
}

void commit_draft(int descriptor, const fs::path& draft, const fs::path& target) {
  if (fs::exists(target)) copy_permissions(target, descriptor);
  checked([&] { return ::fsync(descriptor); });
  fs::rename(draft, target);
}

int64_t read(int descriptor, void* to, int64_t bytes) {
  return checked([&] { return ::read(descriptor, to, std::min(bytes, kMostBytes)); });
}

int64_t write(int descriptor, const void* from, int64_t bytes) {
  return checked([&] { return ::write(descriptor, from, std::min(bytes, kMostBytes)); });
}

int64_t read_at(int descriptor, void* to, int64_t bytes, int64_t offset) {
  return checked([&] { return pread(descriptor, to, std::min(bytes, kMostBytes), offset); });
}

int64_t write_at(int descriptor, const void* from, int64_t bytes, int64_t offset) {
  return checked([&] { return pwrite(descriptor, from, std::min(bytes, kMostBytes), offset); });
}

FileStatus status_of(int descriptor) {
  struct stat status{};
  checked([&] { return fstat(descriptor, &status); });
  return {status.st_size, change_time_of(status),
          (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0};
}

std::byte* map_file(int descriptor, size_t bytes, bool writable) {
  void* address = mmap(nullptr, bytes, protection(writable), MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  return static_cast<std::byte*>(address);
}

void unmap_file(std::byte* data, size_t bytes) noexcept { munmap(data, bytes); }

void drop_pages(std::byte* data, size_t bytes) noexcept { madvise(data, bytes, MADV_DONTNEED); }

MappedRange from_page_start(MappedRange range) {
  const int64_t before = range.offset % page_bytes();
  return {range.descriptor, range.mapping, range.offset - before, range.bytes + before};
}

void on_lost_page(bool (*recover)(const void*)) {
  recover_page = recover;
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &previous_action);
}

bool replace_with_zeros(std::byte* data, size_t bytes, bool writable) noexcept {
  return mmap(data, bytes, protection(writable),
              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

int64_t page_bytes() { return getpagesize(); }

void* allocate_aligned(size_t bytes, size_t alignment) {
  void* block = nullptr;
  if (posix_memalign(&block, alignment, bytes) != 0) throw std::bad_alloc();
  return block;
}

void* allocate_pages(size_t bytes) {
  void* block = mmap(nullptr, bytes, protection(true), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  return block;
}

void free_aligned(void* block) noexcept { std::free(block); }

void free_pages(void* block, size_t bytes) noexcept { munmap(block, bytes); }

MappedSharedMemory::MappedSharedMemory(int descriptor, size_t bytes) : bytes_(bytes) {
  void* address = mmap(nullptr, bytes, protection(true), MAP_SHARED, descriptor, 0);
  data_ = address == MAP_FAILED ? nullptr : static_cast<std::byte*>(address);
}

MappedSharedMemory::~MappedSharedMemory() {
  if (data_ != nullptr) munmap(data_, bytes_);
}

int64_t process_id() { return getpid(); }

void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace hornbeam::os
