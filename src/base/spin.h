#pragma once

#include <chrono>
#include <thread>

namespace hornbeam {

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
