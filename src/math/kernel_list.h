#pragma once

#include <cstdint>

// An array kernel is a trivially copyable struct of pointers and numbers with
//   HB_PORTABLE void operator()(int64_t index) const;
// No call may write what another call of the same run reads or writes.
namespace hornbeam {

// A kernel that does much work for each index, such as a loop over a query, says so with
//   static constexpr int64_t kGrain = 16;
// the number of indices worth handing to a CPU thread at a time.
template <class Kernel>
constexpr std::int64_t grain_of() {
  if constexpr (requires { Kernel::kGrain; }) {
    return Kernel::kGrain;
  } else {
    return 8192;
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
