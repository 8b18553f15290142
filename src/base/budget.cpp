#include "base/budget.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/system_limits.h"

namespace hornbeam {
namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kShares = 4;
constexpr int64_t kSmallestShare = 8 * kMebibyte;
constexpr int64_t kShareForHugePages = 48 * kMebibyte;

// Smaller arrays are not worth a mapping of their own, and are always resident.
constexpr size_t kSmallestMapping = 1 << 17;

thread_local Budget* current_budget = nullptr;

// The process's resident memory that is backed by files.
int64_t resident_file_bytes() {
  int64_t pages[3] = {};
  std::ifstream("/proc/self/statm") >> pages[0] >> pages[1] >> pages[2];
  return pages[2] * sysconf(_SC_PAGESIZE);
}

const char* name_of_limit(const Memory& memory) {
  return memory.device().is_cuda() ? "device_memory_limit" : "memory_limit";
}

[[noreturn]] void refuse_limit(const Memory& memory, int64_t limit, int64_t needed) {
  throw InputError(name_of_limit(memory), " of ", limit, " bytes is too small for this data: it ",
                   "must be at least ", ceil_div(needed, kMebibyte), "MiB");
}

}  // namespace

int open_private_file(const std::filesystem::path& directory) {
  std::string name = (directory / "hornbeam-XXXXXX").string();
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw FileError("cannot create a cache in '", directory.string(), "': ", std::strerror(errno));
  }
  unlink(name.c_str());
  return descriptor;
}

std::shared_ptr<Budget> Budget::create(MemoryLimits limits) {
  return std::shared_ptr<Budget>(new Budget(std::move(limits)));
}

Budget::Budget(MemoryLimits limits) : limits_(std::move(limits)) {
  if (!limits_.host_bytes) limits_.host_bytes = available_host_bytes() / 2;
}

Budget* Budget::current() { return current_budget; }

// For the library's code, the threads' scratch space, the model and the allocator's slack.
int64_t Budget::overhead(const Memory& memory) const {
  if (memory.device().is_cuda()) return 32 * kMebibyte;
  static const int cores = available_cores();
  return limits_.reserved_host_bytes + (24 + cores) * kMebibyte;
}

int64_t Budget::limit(const Memory& memory) const {
  if (!memory.device().is_cuda()) return *limits_.host_bytes;
  if (limits_.device_bytes) return *limits_.device_bytes;
  const std::lock_guard lock(mutex_);
  if (!default_device_bytes_) default_device_bytes_ = memory.available_bytes() / 10 * 9;
  return *default_device_bytes_;
}

int64_t Budget::share(const Memory& memory) const {
  return greater(kSmallestShare, (limit(memory) - overhead(memory)) / kShares);
}

void Budget::require(int64_t bytes, const Memory& memory) const {
  const int64_t needed = overhead(memory) + kShares * greater(bytes, kSmallestShare);
  if (limit(memory) < needed) refuse_limit(memory, limit(memory), needed);
}

int64_t Budget::page_rows(double bytes_per_row) const {
  constexpr double kTrainingBytesPerRow = 32;
  int64_t bytes = lesser(share() / 2, 128 * kMebibyte);
  if (limits_.device_bytes) bytes = lesser(bytes, greater(*limits_.device_bytes / 12, kMebibyte));
  return greater<int64_t>(1, static_cast<int64_t>(bytes / (bytes_per_row + kTrainingBytesPerRow)));
}

std::shared_ptr<void> Budget::claim(const Memory& memory, size_t bytes, Residence residence) {
  const bool pageable = residence == Residence::kPageable && bytes >= kSmallestMapping;
  const std::lock_guard lock(mutex_);
  int64_t& claimed = claimed_[memory.device().is_cuda() ? 1 : 0][pageable ? 0 : 1];
  const auto size = static_cast<int64_t>(bytes);
  if (pageable && size > lesser(2 * share(memory) - claimed, room(memory))) return nullptr;
  claimed += size;
  if (bytes >= kSmallestMapping && is_paging()) give_back();
  return {this, [self = shared_from_this(), &claimed, size](void*) {
            const std::lock_guard held(self->mutex_);
            claimed -= size;
          }};
}

std::shared_ptr<void> Budget::claim_pinned(size_t bytes) {
  if (auto claimed = claim(host_memory(), bytes, Residence::kPageable)) return claimed;
  const std::lock_guard lock(mutex_);
  throw InputError(
      "what training keeps for each row fits neither device_memory_limit nor ",
      "memory_limit, and a GPU cannot page it to disk: raise device_memory_limit, or ",
      "memory_limit to at least ",
      ceil_div(overhead(host_memory()) + 2 * (claimed_[0][0] + static_cast<int64_t>(bytes)),
               kMebibyte),
      "MiB");
}

std::shared_ptr<void> Budget::allocate_on_host(size_t bytes, Residence residence) {
  const size_t padded = bytes + Memory::kPadding;
  if (residence == Residence::kLast && padded >= kSmallestMapping) return spill(padded, residence);
  std::shared_ptr<void> claimed = claim(host_memory(), padded, residence);
  if (!claimed) return spill(padded, residence);
  if (padded < kSmallestMapping) {
    const BudgetScope uncounted(nullptr);
    const std::shared_ptr<void> block = host_memory().allocate(bytes);
    return {block.get(), [block, claimed](void*) {}};
  }
  // The heap would keep what is freed.
  void* block = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  madvise(block, padded, MADV_HUGEPAGE);
  return {block, [claimed, padded](void* freed) { munmap(freed, padded); }};
}

// The file lasts as long as some process maps it. Its blocks are reserved at once, since a full
// disk would otherwise show as a signal.
std::shared_ptr<void> Budget::spill(size_t bytes, Residence residence) {
  int descriptor = open_private_file(limits_.directory);
  const std::unique_ptr<int, void (*)(int*)> closer(&descriptor, [](int* open) { close(*open); });
  if (const int failure = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes)); failure != 0) {
    throw FileError("cannot grow the cache in '", limits_.directory.string(),
                    "': ", std::strerror(failure));
  }
  return map(descriptor, 0, bytes, PROT_READ | PROT_WRITE, residence);
}

std::shared_ptr<void> Budget::map_file(int descriptor, int64_t offset, size_t bytes) {
  return map(descriptor, offset, bytes + Memory::kPadding, PROT_READ, Residence::kLast);
}

std::shared_ptr<void> Budget::map(int descriptor, int64_t offset, size_t bytes, int protection,
                                  Residence residence) {
  void* address = mmap(nullptr, bytes, protection, MAP_SHARED, descriptor, offset);
  if (address == MAP_FAILED) throw FileError("cannot map the cache: ", std::strerror(errno));
  // Huge pages make mapping again after each step far cheaper, but a small step has no room for
  // them.
  if (share() >= kShareForHugePages) madvise(address, bytes, MADV_HUGEPAGE);
  const std::lock_guard lock(mutex_);
  const auto place = residence == Residence::kLast ? mappings_.end() : mappings_.begin();
  const auto entry = mappings_.insert(place, {address, bytes});
  mapped_bytes_ += static_cast<int64_t>(bytes);
  if (is_paging()) give_back();
  return {address, [self = shared_from_this(), entry](void*) {
            const std::lock_guard held(self->mutex_);
            munmap(entry->address, entry->bytes);
            self->mapped_bytes_ -= static_cast<int64_t>(entry->bytes);
            self->mappings_.erase(entry);
          }};
}

int64_t Budget::room(const Memory& memory) const {
  const std::lock_guard lock(mutex_);
  const auto& claimed = claimed_[memory.device().is_cuda() ? 1 : 0];
  return (kShares - 1) * share(memory) - claimed[0] - claimed[1];
}

bool Budget::has_room(const Memory& memory, int64_t bytes) const {
  return bytes + share(memory) / 4 <= room(memory);
}

bool Budget::is_paging() const {
  const std::lock_guard lock(mutex_);
  return mapped_bytes_ > greater<int64_t>(room(host_memory()), 0);
}

int64_t Budget::give_back_if_due() {
  const std::lock_guard lock(mutex_);
  const int64_t resident = resident_file_bytes();
  const int64_t touched = resident - std::exchange(resident_at_last_step_, resident);
  resident_after_giving_back_ = lesser(resident_after_giving_back_, resident);
  if (resident - resident_after_giving_back_ > share() / 4) give_back();
  return touched;
}

// The contents stay in the files, and in the system's cache if that has room.
void Budget::give_back() {
  int64_t left = room(host_memory());
  for (const auto& [address, bytes] : mappings_) {
    if (static_cast<int64_t>(bytes) <= left) {
      left -= static_cast<int64_t>(bytes);
    } else {
      madvise(address, bytes, MADV_DONTNEED);
    }
  }
  resident_at_last_step_ = resident_after_giving_back_ = resident_file_bytes();
}

BudgetScope::BudgetScope(std::shared_ptr<Budget> budget)
    : budget_(std::move(budget)), previous_(std::exchange(current_budget, budget_.get())) {}

BudgetScope::~BudgetScope() { current_budget = previous_; }

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool is_paging() { return current_budget != nullptr && current_budget->is_paging(); }

int64_t end_step() { return is_paging() ? current_budget->give_back_if_due() : 0; }

}  // namespace hornbeam
