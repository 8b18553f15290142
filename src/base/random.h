#pragma once

#include "base/portable.h"

namespace hornbeam {

// Each use of randomness draws from a stream of its own.
enum class Draw : uint8_t {
  kCutRows,
  kTreeRows,
  kTreeColumns,
  kNodeColumns,
  kDropout,
  kRankingPairs,
  kThresholds,
  kFolds,
  kStatisticOrder,
  kModelSeeds,
  kProjection
};

// Counter-based randomness: a value depends only on the path of numbers that led to it, such as
// (seed, purpose, round, global row), never on what was drawn before.
class RandomKey {
 public:
  RandomKey() = default;
  HB_PORTABLE RandomKey(int64_t seed, Draw purpose)
      : state_(mix(mix(static_cast<uint64_t>(seed)) + static_cast<uint64_t>(purpose))) {}

  HB_PORTABLE RandomKey child(int64_t index) const {
    RandomKey key;
    key.state_ = mix(state_ + kGoldenRatio * (static_cast<uint64_t>(index) + 1));
    return key;
  }

  HB_PORTABLE uint32_t bits() const { return static_cast<uint32_t>(state_ >> 32); }
  HB_PORTABLE uint64_t all_bits() const { return state_; }

  // Uniform on the open interval (0, 1).
  HB_PORTABLE double uniform() const { return (bits() + 0.5) * 0x1p-32; }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  // The SplitMix64 finaliser.
  HB_PORTABLE static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t state_ = 0;
};

}  // namespace hornbeam
