#pragma once

#include <cstdint>

// An array kernel is a trivially copyable struct of pointers and numbers with
//   HB_PORTABLE void operator()(int64_t index) const;
// No call may write what another call of the same run reads or writes. A term kernel instead
// returns a double, to be summed.
//
// A compiler vectorises only the innermost loop. So a kernel with a loop for each index may take
//   template <int32_t kLanes> HB_PORTABLE void over(int64_t begin, int64_t end) const;
// and put a loop over neighbouring indices inside its own. A CPU gives it long ranges and the
// number of floats in a vector; a GPU gives it single indices and 1. Neither may change its
// results.
namespace hornbeam {

template <class Kernel>
concept WorksInLanes = requires(const Kernel& kernel) { kernel.template over<1>(0, 0); };

// The first marks a loop whose turns do not read what the others write. The second marks a short
// loop over lanes, which would not be vectorised if it were unrolled.
#ifdef __CUDACC__
#define HB_INDEPENDENT_LOOP
#define HB_LANE_LOOP
#elif defined(__clang__)
#define HB_INDEPENDENT_LOOP _Pragma("clang loop vectorize(assume_safety)")
#define HB_LANE_LOOP _Pragma("clang loop unroll(disable)")
#else
#define HB_INDEPENDENT_LOOP _Pragma("GCC ivdep")
#define HB_LANE_LOOP _Pragma("GCC unroll 1")
#endif

// A kernel that does much work for each index, such as a loop over a query, says so with
//   static constexpr int64_t kGrain = 16;
// the number of indices worth handing to a CPU thread at a time.
template <class Kernel>
constexpr std::int64_t grain_of() {
  if constexpr (requires { Kernel::kGrain; }) {
    return Kernel::kGrain;
  } else {
    return 16384;
  }
}

template <class... Kernels>
struct KernelList {
  template <template <class...> class Container>
  using As = Container<Kernels...>;

  template <class... Others>
  KernelList<Kernels..., Others...> operator+(KernelList<Others...> /*others*/) const;
};

template <class... Lists>
using JoinKernels = decltype((Lists() + ...));

}  // namespace hornbeam
