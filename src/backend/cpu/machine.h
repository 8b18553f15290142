#pragma once

#include "backend/cpu/simd.h"
#include "base/threads.h"

namespace hornbeam::cpu {

// The threads and instruction set that a CPU back end works with.
struct Machine {
  Threads threads;
  Simd simd;

  // Threads::run_ranges, with the task compiled for each instruction set.
  template <class Task>
  void run_ranges(int64_t items, int64_t grain, const Task& task) const {
    threads.run_ranges(items, grain, [&](int64_t begin, int64_t end, int worker) {
      with_simd(simd, [&](auto) { task(begin, end, worker); });
    });
  }
};

}  // namespace hornbeam::cpu
