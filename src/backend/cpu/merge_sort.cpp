#include <algorithm>
#include <utility>
#include <vector>

#include "backend/cpu/sort.h"
#include "base/budget.h"

namespace hornbeam::cpu {
namespace {

// Keys, and values that may be null.
struct SortItems {
  uint64_t* keys;
  uint32_t* values;

  SortItems from(int64_t first) const {
    return {keys + first, values != nullptr ? values + first : nullptr};
  }

  void copy_to(SortItems target, int64_t count) const {
    host_memory().copy(target.keys, keys, count * sizeof(uint64_t));
    if (values != nullptr) host_memory().copy(target.values, values, count * sizeof(uint32_t));
    end_step();
  }
};

struct SortSpace {
  SortSpace(int64_t count, bool has_values, Residence residence)
      : keys(host_memory(), count, residence),
        values(host_memory(), has_values ? count : 0, residence) {}

  SortItems items() const { return {keys.data(), values.data()}; }

  Buffer<uint64_t> keys;
  Buffer<uint32_t> values;
};

// What is left of a sorted run.
struct SortedRun {
  int64_t next;
  int64_t end;
};

// Merges runs by collecting their smallest items in a resident batch and sorting that, which is
// quicker than comparing them one by one, and uses all threads.
class RunMerger {
 public:
  RunMerger(const Threads& threads, uint64_t sorted_bits, int64_t capacity, bool has_values)
      : threads_(threads),
        sorted_bits_(sorted_bits),
        capacity_(capacity),
        batch_(capacity, has_values, Residence::kResident) {}

  // Of at most the capacity.
  void sort(SortItems source, SortItems target, int64_t count) const {
    source.copy_to(batch_.items(), count);
    write_batch(target, count);
  }

  // The runs lie side by side in `source`, and the result takes the same places in `target`.
  void merge(SortItems source, SortItems target, std::vector<SortedRun> runs) const {
    for (int64_t written = runs.front().next; !runs.empty();) {
      const int64_t count = take_smallest(source, runs);
      write_batch(target.from(written), count);
      written += count;
      std::erase_if(runs, [](SortedRun run) { return run.next == run.end; });
    }
  }

 private:
  // Items order by their key, and equals by their position.
  using Rank = std::pair<uint64_t, const uint64_t*>;

  Rank rank_of(const uint64_t& key) const { return {key & sorted_bits_, &key}; }

  // Each run offers a window. All that precedes the first item outside any window is safe to take.
  int64_t take_smallest(SortItems source, std::vector<SortedRun>& runs) const {
    const int64_t window = capacity_ / std::ssize(runs);
    Rank bound{UINT64_MAX, source.keys + runs.back().end};
    for (const SortedRun& run : runs) {
      if (run.next + window < run.end)
        bound = lesser(bound, rank_of(source.keys[run.next + window]));
      end_step();
    }
    int64_t count = 0;
    for (SortedRun& run : runs) {
      const uint64_t* first = source.keys + run.next;
      const int64_t taken =
          std::partition_point(first, first + lesser(window, run.end - run.next),
                               [&](const uint64_t& key) { return rank_of(key) < bound; }) -
          first;
      source.from(run.next).copy_to(batch_.items().from(count), taken);
      run.next += taken;
      count += taken;
    }
    return count;
  }

  void write_batch(SortItems target, int64_t count) const {
    radix_sort(threads_, batch_.keys.data(), batch_.values.data(), count, sorted_bits_);
    batch_.items().copy_to(target, count);
  }

  const Threads& threads_;
  uint64_t sorted_bits_;
  int64_t capacity_;
  SortSpace batch_;
};

}  // namespace

void merge_sort(const Threads& threads, uint64_t* keys, uint32_t* values, int64_t count,
                uint64_t sorted_bits, int64_t resident_bytes) {
  constexpr int64_t kRunsPerMerge = 32;
  const bool has_values = values != nullptr;
  // The radix sort needs as much again.
  const int64_t item_bytes = 2 * (sizeof(uint64_t) + (has_values ? sizeof(uint32_t) : 0));
  const int64_t capacity = lesser(count, greater(resident_bytes / item_bytes, kRunsPerMerge));
  const RunMerger merger(threads, sorted_bits, capacity, has_values);

  // Each pass moves the items between the arrays and a spare, and the last must end in the arrays.
  int merges = 0;
  for (int64_t length = capacity; length < count; length *= kRunsPerMerge) ++merges;
  const SortSpace spare(merges > 0 ? count : 0, has_values, Residence::kPageable);
  const SortItems given{keys, values};
  const auto home = [&](int merges_left) { return merges_left % 2 == 0 ? given : spare.items(); };

  for (int64_t first = 0; first < count; first += capacity) {
    merger.sort(given.from(first), home(merges).from(first), lesser(capacity, count - first));
  }
  for (int64_t length = capacity; merges > 0; length *= kRunsPerMerge, --merges) {
    for (int64_t next = 0; next < count;) {
      std::vector<SortedRun> runs;
      for (; next < count && std::ssize(runs) < kRunsPerMerge; next += length) {
        runs.push_back({next, lesser(count, next + length)});
      }
      merger.merge(home(merges), home(merges - 1), std::move(runs));
    }
  }
}

}  // namespace hornbeam::cpu
