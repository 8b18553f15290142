// Compiles every array kernel for every instruction set, apart from the rest because it is slow.
#include <vector>

#include "backend/cpu/cpu_arrays.h"
#include "compute/array_kernel.h"
#include "math/exact_sum.h"

namespace hornbeam::cpu {
namespace {

// Not inlined, so that all term kernels share it.
__attribute__((noinline)) void add_terms(Simd simd, const double* terms, int32_t count,
                                         ExactSum& sum) {
  with_simd(simd, [&](auto) { sum.add(terms, count); });
}

}  // namespace

void CpuArrays::run(const ArrayKernel& kernel, int64_t count) {
  std::visit(
      [&]<class Functor>(const Functor& shared) {
        machine_.run_ranges(
            count, grain_of<Functor>(), [&](int64_t begin, int64_t end, int, auto level) {
              // A local copy cannot alias the output, so its fields stay in registers.
              const Functor functor = shared;
              if constexpr (WorksInLanes<Functor>) {
                functor.template over<level() == Simd::kAvx512 ? 16 : 8>(begin, end);
              } else {
                HB_INDEPENDENT_LOOP
                for (int64_t index = begin; index < end; ++index) functor(index);
              }
            });
      },
      kernel.functor);
}

ExactSum CpuArrays::sum(const TermKernel& kernel, int64_t count) {
  constexpr int32_t kTile = 1024;
  std::vector<ExactSum> sums(machine_.threads.count());
  std::visit(
      [&]<class Functor>(const Functor& shared) {
        machine_.run_ranges(
            count, grain_of<Functor>(), [&](int64_t begin, int64_t end, int worker) {
              const Functor functor = shared;
              ExactSum sum;
              double terms[kTile];
              for (int64_t first = begin; first < end; first += kTile) {
                const auto size = static_cast<int32_t>(lesser<int64_t>(kTile, end - first));
                for (int32_t index = 0; index < size; ++index)
                  terms[index] = functor(first + index);
                add_terms(machine_.simd, terms, size, sum);
              }
              sums[worker].add(sum);
            });
      },
      kernel.functor);
  ExactSum total;
  for (const ExactSum& sum : sums) total.add(sum);
  return total;
}

}  // namespace hornbeam::cpu
