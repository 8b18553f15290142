#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

#include "base/portable.h"

namespace hornbeam {

// The available cores, capped by OMP_NUM_THREADS and OMP_THREAD_LIMIT. joblib and Dask set these so
// that their workers do not each take every core.
int default_threads();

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

// How long a waiting thread stays awake. Loops follow each other within microseconds while a tree
// grows, and waking a sleeping thread takes far longer.
using SpinTime = std::chrono::microseconds;
constexpr SpinTime kUsualSpinTime{500};

// While it lives, sets the spin time of the threads that help this one with its loops.
class SpinTimeScope {
 public:
  explicit SpinTimeScope(SpinTime spin_time);
  ~SpinTimeScope();
  SpinTimeScope(const SpinTimeScope&) = delete;
  SpinTimeScope& operator=(const SpinTimeScope&) = delete;

 private:
  SpinTime previous_;
};

// Whether `ready` came to hold in time. Yielding keeps an oversubscribed machine moving.
template <class Condition>
bool spin_until(const Condition& ready, SpinTime spin_time) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int attempt = 0; attempt < 512; ++attempt) {
      if (ready()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace hornbeam
