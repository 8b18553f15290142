#include "train/growing/histogram_pool.h"

#include <cstring>

#include "math/packed_pair.h"

namespace hornbeam {
namespace {

constexpr size_t kBlockCells = 240;
// Below this, agreeing on the bounds would take longer than it saves.
constexpr size_t kFewestPackedCells = 1 << 14;
constexpr int64_t kHalfWord = int64_t{1} << 31;

// Calls use(block, run) for each run. A block is some neighbouring runs.
template <class Use>
void for_each_run_in_block(std::span<const std::span<GradientSum>> runs, const Use& use) {
  size_t block = 0;
  size_t cells = 0;
  for (const std::span<GradientSum> run : runs) {
    use(block, run);
    cells += run.size();
    if (cells >= kBlockCells) ++block, cells = 0;
  }
}

// At least the largest magnitude, and at most twice as much.
int64_t bound_of(std::span<const GradientSum> cells) {
  int64_t bits = 0;
  for (const GradientSum& cell : cells) {
    bits |= (cell.gradient ^ (cell.gradient >> 63)) | (cell.hessian ^ (cell.hessian >> 63));
  }
  return lesser(bits, kHalfWord) + 1;
}

}  // namespace

void HistogramPool::add_up(Communicator& group, std::span<const std::span<GradientSum>> runs) {
  size_t cells = 0;
  for (const std::span<GradientSum> run : runs) cells += run.size();
  const bool may_pack = cells >= kFewestPackedCells;
  if (may_pack) {
    bounds_.clear();
    for_each_run_in_block(runs, [&](size_t block, std::span<GradientSum> run) {
      bounds_.resize(block + 1);
      bounds_[block] = greater(bounds_[block], bound_of(run));
    });
    group.sum(bounds_);
  }
  const auto is_packed = [&](size_t block) { return may_pack && bounds_[block] < kHalfWord; };

  if (message_.size() < 2 * cells) message_.resize(2 * cells);
  int64_t* next = message_.data();
  for_each_run_in_block(runs, [&](size_t block, std::span<GradientSum> run) {
    if (is_packed(block)) {
      for (const GradientSum& cell : run) *next++ = PackedPair::of(cell).bits;
    } else {
      std::memcpy(next, run.data(), run.size_bytes());
      next += 2 * run.size();
    }
  });
  group.sum({message_.data(), next});
  next = message_.data();
  for_each_run_in_block(runs, [&](size_t block, std::span<GradientSum> run) {
    if (is_packed(block)) {
      for (GradientSum& cell : run) cell = PackedPair{*next++}.unpacked();
    } else {
      std::memcpy(run.data(), next, run.size_bytes());
      next += 2 * run.size();
    }
  });
}

}  // namespace hornbeam
