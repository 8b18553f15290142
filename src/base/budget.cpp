#include "base/budget.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <list>
#include <mutex>
#include <set>
#include <utility>

#include "base/caller.h"
#include "base/file_mapping.h"
#include "base/files.h"

namespace hornbeam {
namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kShares = 4;
constexpr int64_t kSmallestShare = 8 * kMebibyte;
constexpr int64_t kLargestPage = 128 * kMebibyte;

// A step maps up to two huge pages more than it uses of each array. A limit sets room aside for
// that before its shares grow beyond kShareForHugePages.
constexpr int64_t kLargestPiece = 2 * kMebibyte;
constexpr int64_t kHugePageSlack = 8 * kLargestPiece;
constexpr int64_t kShareForHugePages = 12 * kMebibyte;

// Smaller arrays are not worth a mapping of their own, and are resident unless there are many.
constexpr size_t kSmallestMapping = 1 << 17;
constexpr size_t kSmallestSpill = 1 << 11;
constexpr size_t kArrayAlignment = 64;

thread_local Budget* current_budget = nullptr;
thread_local int64_t current_rows = 0;

const char* name_of_limit(const Memory& memory) {
  return memory.is_host() ? "memory_limit" : "device_memory_limit";
}

[[noreturn]] void refuse_limit(const Memory& memory, int64_t limit, int64_t needed) {
  throw InputError(name_of_limit(memory), " of ", limit, " bytes is too small for this data: it ",
                   "must be at least ", ceil_div(needed, kMebibyte), "MiB");
}

// A step may touch a piece of each of an array's planes, so many planes call for small pieces.
int64_t piece_for_planes(int64_t bytes, int64_t share) {
  const int64_t planes = current_rows > 0 ? bytes / current_rows / int64_t{sizeof(float)} : 1;
  const int64_t fitting = greater(share / 8, 2 * kLargestPiece) / greater<int64_t>(planes, 1);
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(greater<int64_t>(fitting, os::page_bytes())));
}

// Many threads need long steps more than they need resident arrays, once mapping is cheap.
int64_t step_bytes(const Budget& budget, const Memory& memory) {
  const int64_t share = budget.share(memory);
  if (!memory.is_host() || budget.piece_bytes() < kLargestPiece) return share;
  return clamped(2 * kLargestPage, share, share / 2 * 3);
}

}  // namespace

struct Budget::State {
  struct Mapping {
    std::unique_ptr<FileMapping> file;
    int64_t piece;
  };

  // Each step visits every mapping, so arrays that are made page by page share a few.
  struct Arena {
    std::weak_ptr<void> file;
    size_t bytes = 0;
    size_t used = 0;
    int64_t process = os::process_id();  // a forked child shares the file
  };

  std::shared_ptr<void> spill_to_arena(Budget& budget, size_t bytes);

  std::recursive_mutex mutex;
  std::optional<int64_t> default_device_bytes;
  int64_t claimed[2][2] = {};   // by host or GPU, and by whether they must stay resident
  std::list<Mapping> mappings;  // the first have the best claim to stay resident
  std::set<std::string> names;  // of their files
  FileMapping::Loss lost = nullptr;
  int64_t mapped_bytes = 0;
  Arena arena;
  std::atomic<int64_t> small_bytes = 0;  // of resident arrays that could be in it
  std::function<int64_t()> resident_bytes = os::resident_file_meter();
  int64_t resident_after_giving_back = 0;
  int64_t resident_at_last_step = 0;
};

std::string name_of_cache(const std::filesystem::path& directory) {
  return "the cache in '" + text_of(directory) + "'";
}

os::File open_private_file(const std::filesystem::path& directory) {
  return trying_to("create", "a cache in '" + text_of(directory) + "'",
                   [&] { return os::create_private_file(directory); });
}

std::shared_ptr<Budget> Budget::create(MemoryLimits limits) {
  return std::shared_ptr<Budget>(new Budget(std::move(limits)));
}

Budget::Budget(MemoryLimits limits)
    : limits_(std::move(limits)), state_(std::make_unique<State>()) {
  if (!limits_.host_bytes) limits_.host_bytes = os::available_bytes() / 2;
}

Budget::~Budget() = default;

Budget* Budget::current() { return current_budget; }

// For the library's code, the threads' scratch space, the model and the allocator's slack.
int64_t Budget::overhead(const Memory& memory) const {
  if (!memory.is_host()) return 32 * kMebibyte;
  static const int cores = os::available_cores();
  return limits_.reserved_host_bytes + (24 + cores) * kMebibyte;
}

int64_t Budget::limit(const Memory& memory) const {
  if (memory.is_host()) return *limits_.host_bytes;
  if (limits_.device_bytes) return *limits_.device_bytes;
  const std::lock_guard lock(state_->mutex);
  if (!state_->default_device_bytes)
    state_->default_device_bytes = memory.available_bytes() / 10 * 9;
  return *state_->default_device_bytes;
}

int64_t Budget::huge_page_slack() const {
  const int64_t spare =
      limit(host_memory()) - overhead(host_memory()) - kShares * kShareForHugePages;
  return clamped<int64_t>(spare, 0, kHugePageSlack);
}

int64_t Budget::piece_bytes() const {
  return huge_page_slack() == kHugePageSlack ? kLargestPiece : int64_t{kSmallestMapping};
}

int64_t Budget::share(const Memory& memory) const {
  const int64_t slack = memory.is_host() ? huge_page_slack() : 0;
  return greater(kSmallestShare, (limit(memory) - overhead(memory) - slack) / kShares);
}

int64_t Budget::limit_for(int64_t share, const Memory& memory) const {
  const bool has_slack = memory.is_host() && share > kShareForHugePages;
  return overhead(memory) + (has_slack ? kHugePageSlack : 0) +
         kShares * greater(share, kSmallestShare);
}

void Budget::require(int64_t bytes, const Memory& memory) const {
  const int64_t needed = limit_for(bytes, memory);
  if (limit(memory) < needed) refuse_limit(memory, limit(memory), needed);
}

// Training touches a page, at most as much again of copies, and its own arrays. A quarter of a
// share may still be mapped from the step before.
int64_t Budget::page_rows(double bytes_per_row) const {
  constexpr double kCpuBytesPerRow = 16;
  constexpr double kGpuBytesPerRow = 32;
  const auto rows_in = [](int64_t bytes, double row_bytes) {
    return static_cast<int64_t>(static_cast<double>(bytes) / greater(row_bytes, 1.0));
  };
  const int64_t on_gpu = greater(limits_.device_bytes.value_or(INT64_MAX) / 12, kMebibyte);
  return greater<int64_t>(
      1, std::min({rows_in(share() / 2, bytes_per_row),
                   rows_in(step_bytes(*this, host_memory()) - share() / 4,
                           2 * bytes_per_row + kCpuBytesPerRow),
                   rows_in(lesser(on_gpu, kLargestPage), bytes_per_row + kGpuBytesPerRow)}));
}

std::shared_ptr<void> Budget::claim(const Memory& memory, size_t bytes, Residence residence) {
  const bool pageable = residence == Residence::kPageable && bytes >= kSmallestMapping;
  const std::lock_guard lock(state_->mutex);
  int64_t& claimed = state_->claimed[memory.is_host() ? 0 : 1][pageable ? 0 : 1];
  const auto size = static_cast<int64_t>(bytes);
  if (pageable &&
      size > lesser(3 * share(memory) - step_bytes(*this, memory) - claimed, room(memory)))
    return nullptr;
  claimed += size;
  if (bytes >= kSmallestMapping && is_paging()) give_back();
  return {this, [self = shared_from_this(), &claimed, size](void*) {
            const std::lock_guard held(self->state_->mutex);
            claimed -= size;
          }};
}

std::shared_ptr<void> Budget::allocate_on_host(size_t bytes, Residence residence) {
  const size_t padded = bytes + Memory::kPadding;
  if (residence == Residence::kLast && padded >= kSmallestMapping)
    return state_->spill_to_arena(*this, padded);
  std::shared_ptr<void> claimed = claim(host_memory(), padded, residence);
  if (!claimed && std::cmp_less(padded, kLargestPiece))
    return state_->spill_to_arena(*this, padded);
  if (!claimed) return spill(padded, residence);
  if (padded < kSmallestMapping) {
    // Each of very many pages may have such an array.
    const int64_t size = residence != Residence::kResident && padded >= kSmallestSpill
                             ? static_cast<int64_t>(padded)
                             : 0;
    if (size > 0 && state_->small_bytes > share() / 4) return state_->spill_to_arena(*this, padded);
    const BudgetScope no_budget(nullptr);
    const std::shared_ptr<void> block = host_memory().allocate(bytes);
    state_->small_bytes += size;
    return {block.get(),
            [block, claimed, size, state = state_.get()](void*) { state->small_bytes -= size; }};
  }
  // The heap would keep what is freed.
  void* block = os::allocate_pages(padded);
  os::prefer_huge_pages(block, padded);
  return {block, [claimed, padded](void* freed) { os::free_pages(freed, padded); }};
}

// The file lasts as long as some process maps it. Its blocks are reserved at once, so that a full
// disk shows here.
std::shared_ptr<void> Budget::spill(size_t bytes, Residence residence) {
  // Arrays that come last are laid out page by page, and so have no planes.
  const int64_t piece =
      residence == Residence::kLast
          ? piece_bytes()
          : lesser(piece_bytes(), piece_for_planes(static_cast<int64_t>(bytes), share()));
  const int64_t size = ceil_div(static_cast<int64_t>(bytes), piece) * piece;
  const os::File file = open_private_file(limits_.directory);
  const std::string name = name_of_cache(limits_.directory);
  trying_to("grow", name, [&] {
    os::reserve(file.descriptor(), size);
    if (piece >= kLargestPiece) return;
    // Left to itself, the system would choose larger pieces.
    const std::vector<std::byte> zeros(piece);
    for (int64_t offset = 0; offset < size; offset += piece) {
      os::write_at(file.descriptor(), zeros.data(), piece, offset);
      poll_interrupt();
    }
  });
  return map(file.descriptor(), size, name, true, piece, residence);
}

std::shared_ptr<void> Budget::State::spill_to_arena(Budget& budget, size_t bytes) {
  const size_t size = ceil_div(bytes, kArrayAlignment) * kArrayAlignment;
  // Spilling may wait for the caller's own lock, so it is done without this one.
  std::unique_lock lock(mutex);
  std::shared_ptr<void> file = arena.file.lock();
  if (!file || arena.process != os::process_id() || arena.used + size > arena.bytes) {
    const size_t larger = greater(size, file ? lesser(2 * arena.bytes, 64 * size) : 0);
    lock.unlock();
    file = budget.spill(larger, Residence::kLast);
    lock.lock();
    arena = {file, larger};
  }
  return {file, static_cast<std::byte*>(file.get()) + std::exchange(arena.used, arena.used + size)};
}

std::shared_ptr<void> Budget::map_file(int descriptor, size_t bytes, const std::string& name) {
  return map(descriptor, bytes, name, false, piece_bytes(), Residence::kLast);
}

std::shared_ptr<void> Budget::map(int descriptor, size_t bytes, const std::string& name,
                                  bool writable, int64_t piece, Residence residence) {
  const std::lock_guard lock(state_->mutex);
  auto file = std::make_unique<FileMapping>(descriptor, bytes, writable,
                                            *state_->names.insert(name).first, state_->lost);
  if (piece == kLargestPiece) os::prefer_huge_pages(file->data(), bytes);
  const auto place =
      residence == Residence::kLast ? state_->mappings.end() : state_->mappings.begin();
  const auto entry = state_->mappings.insert(place, {std::move(file), piece});
  state_->mapped_bytes += static_cast<int64_t>(bytes);
  if (is_paging()) give_back();
  return {entry->file->data(), [owner = shared_from_this(), entry](void*) mutable {
            // The arena's weak pointer keeps this deleter, which must not keep the budget in turn.
            const std::shared_ptr<Budget> self = std::move(owner);
            const std::lock_guard held(self->state_->mutex);
            self->state_->mapped_bytes -= static_cast<int64_t>(entry->file->size());
            self->state_->mappings.erase(entry);
          }};
}

int64_t Budget::room(const Memory& memory) const {
  const std::lock_guard lock(state_->mutex);
  const auto& claimed = state_->claimed[memory.is_host() ? 0 : 1];
  return kShares * share(memory) - step_bytes(*this, memory) - claimed[0] - claimed[1];
}

bool Budget::has_room(const Memory& memory, int64_t bytes) const {
  return bytes + share(memory) / 4 <= room(memory);
}

bool Budget::is_paging() const {
  const std::lock_guard lock(state_->mutex);
  return state_->mapped_bytes > greater<int64_t>(room(host_memory()), 0);
}

int64_t Budget::give_back_if_due() {
  const std::lock_guard lock(state_->mutex);
  const int64_t resident = state_->resident_bytes();
  const int64_t touched = resident - std::exchange(state_->resident_at_last_step, resident);
  state_->resident_after_giving_back = lesser(state_->resident_after_giving_back, resident);
  if (resident - state_->resident_after_giving_back > share() / 4) give_back();
  return touched;
}

// Of a mapping that fits in part, the end stays: a walk sizes its steps by what the start touches.
void Budget::give_back() {
  int64_t left = greater<int64_t>(room(host_memory()), 0);
  for (const State::Mapping& mapping : state_->mappings) {
    const auto size = static_cast<int64_t>(mapping.file->size());
    const int64_t dropped =
        size <= left ? 0 : lesser(size, ceil_div(size - left, kLargestPiece) * kLargestPiece);
    if (dropped > 0) mapping.file->drop(dropped);
    left -= size - dropped;
  }
  state_->resident_at_last_step = state_->resident_after_giving_back = state_->resident_bytes();
}

BudgetScope::BudgetScope(std::shared_ptr<Budget> budget, int64_t rows)
    : budget_(std::move(budget)),
      previous_(std::exchange(current_budget, budget_.get())),
      previous_rows_(current_rows) {
  if (rows > 0 || current_budget != previous_) current_rows = rows;
}

BudgetScope::~BudgetScope() {
  current_budget = previous_;
  current_rows = previous_rows_;
}

bool is_paging() { return current_budget != nullptr && current_budget->is_paging(); }

void prepare_to_write(void* data, size_t bytes) {
  if (!is_paging()) return;
  int64_t piece = 0;
  {
    const std::lock_guard lock(current_budget->state_->mutex);
    for (const Budget::State::Mapping& mapping : current_budget->state_->mappings) {
      if (mapping.file->holds(data)) piece = mapping.piece;
    }
  }
  if (piece == 0 || bytes == 0) return;
  // Writes a byte of each piece, without changing it and without reading it first.
  for (size_t offset = 0; offset < bytes + piece; offset += piece) {
    __atomic_fetch_or(static_cast<volatile uint8_t*>(data) + lesser(offset, bytes - 1), 0,
                      __ATOMIC_RELAXED);
  }
}

int64_t end_step() {
  if (current_budget == nullptr) return 0;
  if (const std::string* name = current_budget->state_->lost) {
    throw FileError(*name, " is damaged: it has been cut short, or its disk has failed");
  }
  return current_budget->is_paging() ? current_budget->give_back_if_due() : 0;
}

int64_t end_step_of(int64_t length) {
  const int64_t share = current_budget->share();
  const auto allowed = static_cast<double>(share + current_budget->huge_page_slack()) / 2;
  const double growth = lesser(2.0, allowed / greater(static_cast<double>(end_step()), 1.0));
  return clamped(static_cast<int64_t>(std::ceil(static_cast<double>(length) * growth)), int64_t{4},
                 share / 64);
}

}  // namespace hornbeam
