// Compiles every array kernel for every instruction set, apart from the rest because it is slow.
#include "backend/cpu/cpu_arrays.h"
#include "compute/array_kernel.h"

namespace hornbeam::cpu {

void CpuArrays::run(const ArrayKernel& kernel, int64_t count) {
  std::visit(
      [&]<class Functor>(const Functor& shared) {
        machine_.run_ranges(count, grain_of<Functor>(), [&](int64_t begin, int64_t end, int) {
          // A local copy cannot alias the output, so its fields stay in registers.
          const Functor functor = shared;
#pragma GCC ivdep
          for (int64_t index = begin; index < end; ++index) functor(index);
        });
      },
      kernel.functor);
}

}  // namespace hornbeam::cpu
