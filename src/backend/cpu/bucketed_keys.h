#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <vector>

#include "base/portable.h"

namespace hornbeam::cpu {

// Keys that read as if they were sorted, for a reader of only a few of them. They are dealt into
// small buckets of ascending ranges, and a bucket is sorted when it is first read.
class BucketedKeys {
 public:
  // Counts each bucket's keys. There is at least one key, and they are borrowed.
  explicit BucketedKeys(std::span<const uint32_t> keys) : keys_(keys) {
    uint32_t lowest = UINT32_MAX;
    uint32_t highest = 0;
    for (const uint32_t key : keys) {
      lowest = lesser(lowest, key);
      highest = greater(highest, key);
    }
    map_.lowest = lowest;
    map_.spare_bits = std::countl_zero((highest - lowest) | 1);
    // Each cell of the keys' range gets buckets in proportion to its share of a sample of them.
    for (size_t i = 0; i < keys.size(); i += kSampleStep) {
      cells_[map_.position(keys[i]) >> kWithinBits].buckets += kSampleStep / kKeysPerBucket;
    }
    uint32_t buckets = 0;
    for (Cell& cell : cells_) buckets = (cell.first_bucket = buckets) + cell.buckets;
    ends_.resize(buckets + 1);
    const Map map = map_;
    uint32_t* counts = ends_.data();
    for (const uint32_t key : keys) ++counts[map.bucket(key)];
    for (const uint32_t count : ends_) largest_bucket_ = greater(largest_bucket_, count);
  }

  BucketedKeys(const BucketedKeys&) = delete;
  BucketedKeys& operator=(const BucketedKeys&) = delete;

  // Equal keys share a bucket.
  int64_t largest_bucket() const { return largest_bucket_; }

  // Once, before any key is read.
  void deal() {
    std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0U);
    dealt_.resize(keys_.size());
    is_sorted_.resize(ends_.size());
    const Map map = map_;
    uint32_t* next = ends_.data();
    uint32_t* dealt = dealt_.data();
    for (const uint32_t key : keys_) dealt[next[map.bucket(key)]++] = key;
  }

  // The key of this rank.
  uint32_t operator[](int64_t rank) {
    const uint32_t bucket = map_.bucket(dealt_[rank]);
    if (!is_sorted_[bucket]) {
      std::sort(dealt_.data() + (bucket == 0 ? 0 : ends_[bucket - 1]),
                dealt_.data() + ends_[bucket]);
      is_sorted_[bucket] = true;
    }
    return dealt_[rank];
  }

 private:
  static constexpr int kCellBits = 11;
  static constexpr int kWithinBits = 32 - kCellBits;
  static constexpr uint32_t kSampleStep = 8;
  static constexpr uint32_t kKeysPerBucket = 4;

  struct Cell {
    uint32_t first_bucket = 0;
    uint32_t buckets = 0;
  };

  // Loops take a copy, which their stores cannot change.
  struct Map {
    const Cell* cells;
    uint32_t lowest = 0;
    int spare_bits = 0;

    uint32_t position(uint32_t key) const { return (key - lowest) << spare_bits; }

    uint32_t bucket(uint32_t key) const {
      const Cell cell = cells[position(key) >> kWithinBits];
      const uint64_t within = position(key) << kCellBits;
      return cell.first_bucket + static_cast<uint32_t>((within * cell.buckets) >> 32);
    }
  };

  std::span<const uint32_t> keys_;
  std::array<Cell, 1 << kCellBits> cells_;
  Map map_{cells_.data()};
  uint32_t largest_bucket_ = 0;
  std::vector<uint32_t> ends_;  // of the buckets; their sizes until the keys are dealt
  std::vector<uint32_t> dealt_;
  std::vector<bool> is_sorted_;
};

}  // namespace hornbeam::cpu
