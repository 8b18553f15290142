#pragma once

#include <cstdint>
#include <functional>

#include "base/portable.h"

namespace hornbeam {

// Runs loops on a pool of threads. Any number of threads may do so at once, also after a fork.
class Threads {
 public:
  // Zero or less asks for default_threads().
  explicit Threads(int count);

  int count() const { return count_; }

  // Calls task(index, worker) once for each index below `tasks`, in no fixed order. Concurrent
  // calls get distinct `worker` numbers below count(). The first exception, or an interrupt of the
  // caller, abandons the tasks not yet started and is rethrown here.
  void run(int64_t tasks, const std::function<void(int64_t, int)>& task) const;

  // Calls task(begin, end, worker) for consecutive ranges of `grain` items that cover `items`.
  template <class Task>
  void run_ranges(int64_t items, int64_t grain, const Task& task) const {
    const auto range = [&](int64_t index, int worker) {
      task(index * grain, lesser(items, (index + 1) * grain), worker);
    };
    // By reference, so that the std::function allocates nothing.
    run(ceil_div(items, grain), std::cref(range));
  }

 private:
  int count_;
};

}  // namespace hornbeam
