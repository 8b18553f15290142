#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// The others need it first.
#include <fcntl.h>
#include <io.h>
#include <malloc.h>
#include <psapi.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <new>
#include <random>
#include <system_error>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/os.h"

namespace hornbeam::os {
namespace {

namespace fs = std::filesystem;

using Handle = std::unique_ptr<void, decltype([](HANDLE handle) { CloseHandle(handle); })>;

[[noreturn]] void throw_last_error() {
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

void check(BOOL succeeded) {
  if (succeeded == 0) throw_last_error();
}

// For the C library's calls.
int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

HANDLE handle_of(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

File adopt(Handle handle) {
  File file(checked(_open_osfhandle(reinterpret_cast<intptr_t>(handle.get()), _O_NOINHERIT)));
  static_cast<void>(handle.release());
  return file;
}

// Others may read, write, rename and delete it meanwhile, as on the other systems.
File open_file(const fs::path& path, DWORD access, DWORD creation,
               DWORD flags = FILE_ATTRIBUTE_NORMAL, SECURITY_ATTRIBUTES* security = nullptr) {
  const DWORD sharing = (flags & FILE_FLAG_DELETE_ON_CLOSE) != 0
                            ? 0
                            : FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE handle = CreateFileW(path.c_str(), access, sharing, security, creation, flags, nullptr);
  if (handle != INVALID_HANDLE_VALUE) return adopt(Handle(handle));
  const DWORD failure = GetLastError();
  if (failure == ERROR_FILE_NOT_FOUND || failure == ERROR_PATH_NOT_FOUND) {
    throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory));
  }
  // The system would only say that access is denied.
  if (std::error_code unknown; fs::is_directory(path, unknown)) {
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  }
  throw std::system_error(static_cast<int>(failure), std::system_category());
}

DWORD at_once(int64_t bytes) { return static_cast<DWORD>(std::min<int64_t>(bytes, 1 << 30)); }

OVERLAPPED place_at(int64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

// Objects of this session, which only their creator's account and administrators may open.
std::string object_name(const std::string& name) { return "Local\\" + name; }

// A wait on an address does not reach across processes, so sleepers wait on a semaphore.
class Section final : public SharedMemory {
 public:
  static std::unique_ptr<SharedMemory> map(Handle section, size_t bytes, const std::string& path) {
    if (!section) return nullptr;
    auto memory = std::make_unique<Section>();
    memory->path_ = path;
    memory->view_.reset(MapViewOfFile(section.get(), FILE_MAP_WRITE, 0, 0, bytes));
    memory->section_ = std::move(section);
    memory->wakes_.reset(CreateSemaphoreA(nullptr, 0, INT32_MAX, (path + "-wakes").c_str()));
    return memory->view_ && memory->wakes_ ? std::move(memory) : nullptr;
  }

  std::byte* data() const override { return static_cast<std::byte*>(view_.get()); }
  std::string path() const override { return path_; }
  void close_path() override { section_.reset(); }

  void sleep(std::atomic<uint32_t>& word, uint32_t seen,
             std::chrono::milliseconds longest) override {
    if (word == seen) WaitForSingleObject(wakes_.get(), static_cast<DWORD>(longest.count()));
  }
  void wake(std::atomic<uint32_t>& /*word*/, uint32_t sleepers) override {
    ReleaseSemaphore(wakes_.get(), static_cast<LONG>(sleepers), nullptr);
  }

 private:
  std::string path_;
  Handle section_;
  Handle wakes_;
  std::unique_ptr<void, BOOL (*)(const void*)> view_{nullptr, UnmapViewOfFile};
};

}  // namespace

void close(int descriptor) noexcept { _close(descriptor); }

File open_to_read(const fs::path& path) { return open_file(path, GENERIC_READ, OPEN_EXISTING); }

File open_to_write(const fs::path& path) { return open_file(path, GENERIC_WRITE, OPEN_EXISTING); }

File duplicate(int descriptor) {
  HANDLE copy = nullptr;
  check(DuplicateHandle(GetCurrentProcess(), handle_of(descriptor), GetCurrentProcess(), &copy, 0,
                        FALSE, DUPLICATE_SAME_ACCESS));
  return adopt(Handle(copy));
}

// It has a name while it lasts, but nobody else can open it.
File create_private_file(const fs::path& directory) {
  std::random_device random;
  return open_file(directory / join_text("hornbeam-", std::hex, random(), random()),
                   GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                   FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
}

// The draft has the target's access control list from the start.
File create_draft(const fs::path& draft, const fs::path& target) {
  std::vector<std::byte> list;
  if (fs::exists(target)) {
    open_to_write(target);
    DWORD bytes = 0;  // stays so on a file system without such lists
    GetFileSecurityW(target.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
    list.resize(bytes);
    check(bytes == 0 ||
          GetFileSecurityW(target.c_str(), DACL_SECURITY_INFORMATION, list.data(), bytes, &bytes));
  }
  SECURITY_ATTRIBUTES security{sizeof security, list.empty() ? nullptr : list.data(), FALSE};
  return open_file(draft, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, &security);
}

void commit_draft(int descriptor, const fs::path& draft, const fs::path& target) {
  check(FlushFileBuffers(handle_of(descriptor)));
  check(MoveFileExW(draft.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING));
}

int64_t read(int descriptor, void* to, int64_t bytes) {
  return checked(_read(descriptor, to, at_once(bytes)));
}

int64_t write(int descriptor, const void* from, int64_t bytes) {
  return checked(_write(descriptor, from, at_once(bytes)));
}

int64_t read_at(int descriptor, void* to, int64_t bytes, int64_t offset) {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  check(ReadFile(handle_of(descriptor), to, at_once(bytes), &count, &place) ||
        GetLastError() == ERROR_HANDLE_EOF);
  return count;
}

int64_t write_at(int descriptor, const void* from, int64_t bytes, int64_t offset) {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  check(WriteFile(handle_of(descriptor), from, at_once(bytes), &count, &place));
  return count;
}

void reserve(int descriptor, int64_t bytes) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = bytes;
  check(SetFileInformationByHandle(handle_of(descriptor), FileEndOfFileInfo, &end, sizeof end));
}

FileStatus status_of(int descriptor) {
  constexpr int64_t kTicksBefore1970 = 116'444'736'000'000'000;  // of 100 ns, from 1601
  FILE_BASIC_INFO basics{};
  LARGE_INTEGER size{};
  check(GetFileInformationByHandleEx(handle_of(descriptor), FileBasicInfo, &basics, sizeof basics));
  check(GetFileSizeEx(handle_of(descriptor), &size));
  // FAT keeps no change time.
  const int64_t ticks =
      std::max({basics.ChangeTime.QuadPart, basics.LastWriteTime.QuadPart, kTicksBefore1970 + 1});
  return {size.QuadPart, (ticks - kTicksBefore1970) * 100,
          (basics.FileAttributes & FILE_ATTRIBUTE_READONLY) != 0};
}

std::byte* map_file(int descriptor, size_t bytes, bool writable) {
  const Handle section(CreateFileMappingW(
      handle_of(descriptor), nullptr, writable ? PAGE_READWRITE : PAGE_READONLY, 0, 0, nullptr));
  check(section != nullptr);
  void* view = MapViewOfFile(section.get(), writable ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, bytes);
  check(view != nullptr);
  return static_cast<std::byte*>(view);
}

void unmap_file(std::byte* data, size_t /*bytes*/) noexcept { UnmapViewOfFile(data); }

// Unlocking pages that are not locked takes them out of the working set.
void drop_pages(std::byte* data, size_t bytes) noexcept { VirtualUnlock(data, bytes); }

void forget_dropped_pages(std::byte* /*data*/, size_t /*bytes*/) noexcept {}

std::optional<bool> is_cached(const MappedRange& /*range*/) { return std::nullopt; }

void read_ahead(const MappedRange& range) noexcept {
  WIN32_MEMORY_RANGE_ENTRY entry{range.mapping + range.offset, static_cast<size_t>(range.bytes)};
  PrefetchVirtualMemory(GetCurrentProcess(), 1, &entry, 0);
}

void on_lost_page(bool (* /*recover*/)(const void*)) {}

bool replace_with_zeros(std::byte* /*data*/, size_t /*bytes*/, bool /*writable*/) noexcept {
  return false;
}

int64_t page_bytes() {
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  return system.dwPageSize;
}

// Large blocks are aligned only for the sake of huge pages, and here that would waste memory.
void* allocate_aligned(size_t bytes, size_t alignment) {
  void* block = _aligned_malloc(bytes, std::min<size_t>(alignment, 4096));
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void* allocate_pages(size_t bytes) {
  void* block = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void free_aligned(void* block) noexcept { _aligned_free(block); }

void free_pages(void* block, size_t /*bytes*/) noexcept { VirtualFree(block, 0, MEM_RELEASE); }

void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) noexcept {}

void trim_heap() noexcept { HeapCompact(GetProcessHeap(), 0); }

int64_t available_bytes() {
  MEMORYSTATUSEX memory{.dwLength = sizeof memory};
  check(GlobalMemoryStatusEx(&memory));
  return static_cast<int64_t>(std::min(memory.ullAvailPhys, memory.ullAvailPageFile));
}

std::function<int64_t()> resident_file_meter() {
  return [] {
    PROCESS_MEMORY_COUNTERS memory{};
    if (K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory) == 0) {
      throw FileError("cannot keep to a memory limit, because the system does not report its use");
    }
    return static_cast<int64_t>(memory.WorkingSetSize);
  };
}

std::unique_ptr<SharedMemory> SharedMemory::create(const std::string& name, size_t bytes) {
  const std::string path = object_name(name);
  Handle section(CreateFileMappingA(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                    static_cast<DWORD>(bytes >> 32), static_cast<DWORD>(bytes),
                                    path.c_str()));
  if (GetLastError() == ERROR_ALREADY_EXISTS) return nullptr;
  return Section::map(std::move(section), bytes, path);
}

std::unique_ptr<SharedMemory> SharedMemory::attach(const std::string& name, size_t bytes,
                                                   const std::string& path) {
  if (path != object_name(name)) return nullptr;
  auto memory =
      Section::map(Handle(OpenFileMappingA(FILE_MAP_WRITE, FALSE, path.c_str())), bytes, path);
  if (memory) memory->close_path();
  return memory;
}

int64_t process_id() { return GetCurrentProcessId(); }

// The mask covers one group of 64 processors, and is empty for a process that spans several.
int available_cores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return own != 0 ? std::popcount(own)
                  : static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

void start_thread(std::function<void()> run) {
  static const wchar_t in_this_library = 0;
  HMODULE library = nullptr;
  check(GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                           &in_this_library, &library));
  std::thread(std::move(run)).detach();
}

void around_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

}  // namespace hornbeam::os
