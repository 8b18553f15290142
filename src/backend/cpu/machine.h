#pragma once

#include "backend/cpu/simd.h"
#include "base/budget.h"
#include "base/threads.h"

namespace hornbeam::cpu {

// The threads and instruction set that a CPU back end works with.
struct Machine {
  Threads threads;
  Simd simd;

  // Threads::run_ranges, with the task compiled for each instruction set. Ranges may be shorter
  // than `grain`, because they keep to the steps of the current Budget. The task may take the
  // SimdTag as a fourth argument.
  template <class Task>
  void run_ranges(int64_t items, int64_t grain, const Task& task) const {
    in_steps(items, [&](int64_t first, int64_t last) {
      const auto run = [&](int64_t begin, int64_t end, int worker) {
        with_simd(simd, [&](auto level) {
          if constexpr (requires { task(begin, end, worker); }) {
            task(first + begin, first + end, worker);
          } else {
            task(first + begin, first + end, worker, level);
          }
        });
      };
      // Which arrays the task writes is unknown, so it does the work of prepare_to_write itself, on
      // about one item of each huge page.
      const bool probes = threads.count() > 1 && last - first > grain && is_paging();
      const int64_t spacing = ceil_div<int64_t>(1 << 17, grain) * grain;
      for (int64_t item = 0; probes && item < last - first; item += spacing) run(item, item + 1, 0);
      threads.run_ranges(last - first, grain, [&](int64_t begin, int64_t end, int worker) {
        if (probes && begin % spacing == 0) ++begin;
        if (begin < end) run(begin, end, worker);
      });
    });
  }

  // Threads::run, with the task compiled for each instruction set.
  template <class Task>
  void run(int64_t tasks, const Task& task) const {
    threads.run(tasks, [&](int64_t index, int) { with_simd(simd, [&](auto) { task(index); }); });
  }
};

}  // namespace hornbeam::cpu
