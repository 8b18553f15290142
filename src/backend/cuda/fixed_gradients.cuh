#pragma once

#include <vector>

#include "backend/cuda/gpu.cuh"
#include "compute/tree_builder.h"

// Fixed-point gradients are never stored: kernels convert a row's pair as they load it.
namespace hornbeam::cuda {

// The gradients of one page's rows.
struct GradientPlanes {
  const GradientPair* pairs;
  int64_t stride;
  int32_t count;

  __host__ __device__ const GradientPair* plane(int32_t index) const {
    return pairs + index * stride;
  }
  __device__ bool takes_part(int64_t row) const {
    return hornbeam::takes_part(pairs, stride, count, row);
  }
};

// Only 32-bit atomics are fast in shared memory, so numbers are added in limbs of up to this
// magnitude.
constexpr int32_t kLargestLimb = 1 << kNarrowBits;

// FixedScale::to_fixed for narrow numbers, exactly but without doubles, which most GPUs are slow
// at.
class NarrowLimb {
 public:
  static constexpr int32_t kCount = 1;

  __device__ NarrowLimb(const FixedScale& scale, int32_t /*limb*/)
      : gradient_(factors_of(scale.per_gradient)), hessian_(factors_of(scale.per_hessian)) {}

  __device__ int2 of(GradientPair pair) const {
    const int32_t hessian = scaled(pair.hessian, hessian_);
    return {scaled(pair.gradient, gradient_), pair.hessian > 0 ? greater(hessian, 1) : hessian};
  }

  __device__ int shift() const { return 0; }

 private:
  // One float cannot hold every scale.
  __device__ static float2 factors_of(double power) {
    if (power <= 0x1p100) return {static_cast<float>(power), 1};
    return {0x1p100F, static_cast<float>(power * 0x1p-100)};
  }

  __device__ static int32_t scaled(float value, float2 factors) {
    static_assert(kNarrowBits < 22);
    constexpr float kWindow = 0x1.8p23F;  // as kIntegerWindow
    return __float_as_int(__fmaf_rn(value * factors.x, factors.y, kWindow)) -
           __float_as_int(kWindow);
  }

  float2 gradient_;
  float2 hessian_;
};

// One limb of wide numbers. Only the highest has a sign.
class WideLimb {
 public:
  static constexpr int32_t kCount = ceil_div(kWideBits, kNarrowBits);

  __device__ WideLimb(const FixedScale& scale, int32_t limb)
      : scale_(scale),
        shift_(limb * kNarrowBits),
        mask_(limb + 1 < kCount ? kLargestLimb - 1 : -1) {}

  __device__ int2 of(GradientPair pair) const {
    const GradientSum fixed = scale_.to_fixed(pair);
    return {static_cast<int32_t>(fixed.gradient >> shift_) & mask_,
            static_cast<int32_t>(fixed.hessian >> shift_) & mask_};
  }

  // The limb is worth 2^shift().
  __device__ int shift() const { return shift_; }

 private:
  FixedScale scale_;
  int shift_;
  int32_t mask_;
};

// Takes a GradientRange of each plane, a page at a time.
class GradientMeter {
 public:
  explicit GradientMeter(Gpu& gpu) : gpu_(gpu) {}

  void start(int32_t planes) {
    gpu_.upload<GradientRange>(std::vector<GradientRange>(planes), ranges_);
  }
  void add(GradientPlanes gradients, int64_t rows);

  // Waits for the GPU.
  std::vector<GradientRange> read(int32_t planes) const { return ranges_.to_host(0, planes); }

 private:
  Gpu& gpu_;
  Buffer<GradientRange> ranges_;
};

// Adds a page's fixed-point gradients to the root's sums.
void add_to_root(Gpu& gpu, const TreeView& tree, bool wide, GradientPlanes gradients, int64_t rows);

}  // namespace hornbeam::cuda
