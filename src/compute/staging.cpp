#include "compute/staging.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/budget.h"
#include "base/caller.h"

namespace hornbeam {
namespace {

constexpr int64_t kPartBytes = int64_t{256} << 20;

// Copies the memory behind a set of views and points them at the copy. The columns of a row-major
// array overlap, and so travel as one block.
class ViewMover {
 public:
  // The view reads the bytes from `low` up to `high`, counted from its pointer.
  template <class T>
  void add(const T*& pointer, int64_t low, int64_t high) {
    if (pointer == nullptr || low >= high) return;
    const auto* base = reinterpret_cast<const std::byte*>(pointer);
    views_.push_back({base + low, base + high, [&pointer, low](const std::byte* moved_low) {
                        pointer = reinterpret_cast<const T*>(moved_low - low);
                      }});
  }

  void add(ColumnView& column, int64_t first, int64_t end) {
    if (first >= end) return;
    const int64_t at_first = first * column.values.stride;
    const int64_t at_last = (end - 1) * column.values.stride;
    add(column.values.data, lesser(at_first, at_last),
        greater(at_first, at_last) + size_of(column.values.type));
    add(column.validity, (column.first_bit + first) / 8,
        ceil_div<int64_t>(column.first_bit + end, 8));
  }

  void move(Memory& from, Memory& to, std::vector<std::shared_ptr<const void>>& owners) {
    constexpr uintptr_t kAlignment = 16;
    std::sort(views_.begin(), views_.end(),
              [](const View& a, const View& b) { return std::less()(a.low, b.low); });
    for (auto first = views_.begin(); first != views_.end();) {
      const std::byte* high = first->high;
      auto end = first;
      for (; end != views_.end() && !std::less()(high, end->low); ++end) {
        high = std::max(high, end->high, std::less());
      }
      const auto bytes = static_cast<size_t>(high - first->low);
      const std::shared_ptr<void> block = to.allocate(bytes + kAlignment, Residence::kResident);
      auto* moved = static_cast<std::byte*>(block.get()) +
                    reinterpret_cast<uintptr_t>(first->low) % kAlignment;
      copy_between(to, moved, from, first->low, bytes);
      owners.push_back(block);
      for (auto view = first; view != end; ++view) view->repoint(moved + (view->low - first->low));
      first = end;
    }
  }

 private:
  struct View {
    const std::byte* low;
    const std::byte* high;
    std::function<void(const std::byte*)> repoint;
  };

  std::vector<View> views_;
};

int64_t bytes_per_row(const Batch& batch) {
  if (batch.sparse) {
    const auto [first, end] = entry_span(batch);
    return 8 + ceil_div((end - first) * 12, batch.rows);
  }
  int64_t packed = 1;
  int64_t widest_stride = 0;
  for (const ColumnView& column : batch.columns) {
    packed += size_of(column.values.type);
    widest_stride = greater(widest_stride, std::abs(column.values.stride));
  }
  return greater(packed, widest_stride);
}

}  // namespace

std::pair<int64_t, int64_t> entry_span(const Batch& batch) {
  std::pair<int64_t, int64_t> span;
  batch.memory->copy(&span.first, batch.sparse->row_starts, sizeof(int64_t));
  batch.memory->copy(&span.second, batch.sparse->row_starts + batch.rows, sizeof(int64_t));
  return span;
}

Batch batch_on(Memory& memory, const Batch& batch) {
  Batch moved = batch;
  if (batch.memory == &memory) return moved;
  ViewMover mover;
  for (ColumnView& column : moved.columns) mover.add(column, 0, batch.rows);
  if (moved.sparse) {
    const auto [first, end] = entry_span(batch);
    mover.add(moved.sparse->row_starts, 0, (batch.rows + 1) * 8);
    mover.add(moved.sparse->columns, first * 4, end * 4);
    mover.add(moved.sparse->entries, first, end);
  }
  mover.move(*batch.memory, memory, moved.owners);
  moved.memory = &memory;
  return moved;
}

void for_each_part_on(Memory& memory, const Batch& batch,
                      const std::function<void(const Batch&, int64_t)>& visit) {
  if (batch.rows == 0) return;
  if (batch.memory == &memory && !is_paging()) return visit(batch, 0);
  int64_t part_bytes = kPartBytes;
  if (const Budget* budget = Budget::current()) {
    part_bytes = std::min({part_bytes, budget->share() / 4, budget->share(memory) / 4});
  }
  const int64_t part_rows = greater<int64_t>(1, part_bytes / bytes_per_row(batch));
  for (int64_t first = 0; first < batch.rows; first += part_rows) {
    poll_interrupt();
    visit(batch_on(memory, batch.slice(first, lesser(part_rows, batch.rows - first))), first);
    end_step();
  }
}

}  // namespace hornbeam
