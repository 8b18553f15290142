#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

// All that Hornbeam asks of the operating system, beyond the standard library. Each system has a
// file in base/os, and no other code tests which one it runs on. A call that fails throws a
// std::system_error, unless its comment says otherwise.
namespace hornbeam::os {

// ---- Files ----

// Descriptors are the C library's, so that Python can use them. Child programs do not inherit them.
void close(int descriptor) noexcept;

class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

File open_to_read(const std::filesystem::path& path);
File open_to_write(const std::filesystem::path& path);  // an existing pipe or device
File duplicate(int descriptor);

// For reading and writing. It vanishes with its last descriptor or mapping, however the process
// ends.
File create_private_file(const std::filesystem::path& directory);

// A new file, `draft`, to take the place of `target`. If that exists it must be writable, and
// nobody whom it shuts out can open the draft.
File create_draft(const std::filesystem::path& draft, const std::filesystem::path& target);

// Puts the draft on the disk, and then in the target's place with the target's permissions.
void commit_draft(int descriptor, const std::filesystem::path& draft,
                  const std::filesystem::path& target);

// Each returns how many bytes it moved, which may be fewer than asked. A read gives 0 at the end.
int64_t read(int descriptor, void* to, int64_t bytes);
int64_t write(int descriptor, const void* from, int64_t bytes);
int64_t read_at(int descriptor, void* to, int64_t bytes, int64_t offset);
int64_t write_at(int descriptor, const void* from, int64_t bytes, int64_t offset);

// Gives an empty file this size, and its space on the disk.
void reserve(int descriptor, int64_t bytes);

struct FileStatus {
  int64_t bytes;
  int64_t change_time;  // in nanoseconds on the system clock
  bool is_read_only;    // for everyone
};
FileStatus status_of(int descriptor);

// ---- Mapped files ----

// The mapping may outlive the descriptor.
std::byte* map_file(int descriptor, size_t bytes, bool writable);
void unmap_file(std::byte* data, size_t bytes) noexcept;

// Takes the start of a mapping out of resident memory, without losing what was written.
void drop_pages(std::byte* data, size_t bytes) noexcept;

// Frees what the system keeps about dropped pages. It costs more than a drop.
void forget_dropped_pages(std::byte* data, size_t bytes) noexcept;

// Part of a file that is mapped whole at `mapping`.
struct MappedRange {
  int descriptor;
  std::byte* mapping;
  int64_t offset;
  int64_t bytes;
};

// Whether all of it is in the system's cache. Nothing on Windows, which does not tell.
std::optional<bool> is_cached(const MappedRange& range);

// Starts to read it into that cache.
void read_ahead(const MappedRange& range) noexcept;

// From now on, a thread that touches a page which a mapped file cannot supply calls `recover`, and
// tries again if that returns true. Other faults go where they went before. Call this once.
// Windows never calls `recover`: it refuses to shorten a mapped file.
void on_lost_page(bool (*recover)(const void* address));

// For `recover`. Returns whether it worked.
bool replace_with_zeros(std::byte* data, size_t bytes, bool writable) noexcept;

// ---- Memory ----

int64_t page_bytes();

// Both throw a std::bad_alloc. The first takes from the heap, and an alignment beyond a page is
// only a hint. The second takes whole pages, which go back to the system as soon as they are freed.
void* allocate_aligned(size_t bytes, size_t alignment);
void* allocate_pages(size_t bytes);
void free_aligned(void* block) noexcept;
void free_pages(void* block, size_t bytes) noexcept;

// Both are hints, which only Linux takes in full.
void prefer_huge_pages(void* data, size_t bytes) noexcept;
void trim_heap() noexcept;

// What the process could still use, within any container's limit.
int64_t available_bytes();

// A function that measures, in a microsecond or two, the process's resident memory that is backed
// by files. On Windows it counts all resident memory. It throws a FileError.
std::function<int64_t()> resident_file_meter();

// Zeroed memory for processes of one user. It ends with the last of them.
class SharedMemory {
 public:
  // Both are null where the system does not allow it. `name` must never have been used before.
  static std::unique_ptr<SharedMemory> create(const std::string& name, size_t bytes);
  static std::unique_ptr<SharedMemory> attach(const std::string& name, size_t bytes,
                                              const std::string& path);
  virtual ~SharedMemory() = default;

  virtual std::byte* data() const = 0;

  // By which others can attach, at least until close_path(). It has no spaces.
  virtual std::string path() const = 0;
  virtual void close_path() = 0;

  // `word` lies in this memory. A sleep ends at once unless the word equals `seen`, and may end
  // early for no reason.
  virtual void sleep(std::atomic<uint32_t>& word, uint32_t seen,
                     std::chrono::milliseconds longest) = 0;
  virtual void wake(std::atomic<uint32_t>& word, uint32_t sleepers) = 0;
};

// ---- Processes and threads ----

int64_t process_id();

// The cores that this process may run on, within any container's quota.
int available_cores();

// Starts a thread that is never joined. The library stays loaded from then on.
void start_thread(std::function<void()> run);

// As pthread_atfork. Any may be null.
void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace hornbeam::os
