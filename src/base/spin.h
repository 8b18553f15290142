#pragma once

#include <chrono>
#include <thread>

namespace hornbeam {

// How long a waiting thread stays awake. Loops follow each other within microseconds while a tree
// grows, and waking a sleeping thread takes far longer.
using Patience = std::chrono::microseconds;
constexpr Patience kUsualPatience{500};

// While it lives, sets the patience of the threads that help this one with its loops.
class PatienceScope {
 public:
  explicit PatienceScope(Patience patience);
  ~PatienceScope();
  PatienceScope(const PatienceScope&) = delete;
  PatienceScope& operator=(const PatienceScope&) = delete;

 private:
  Patience previous_;
};

// Whether `ready` came to hold in time. Yielding keeps an oversubscribed machine moving.
template <class Condition>
bool spin_until(const Condition& ready, Patience patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  do {
    for (int attempt = 0; attempt < 512; ++attempt) {
      if (ready()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace hornbeam
