#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

#include "base/caller.h"

namespace hornbeam {

// While one lives the GIL is released, Ctrl-C reaches the engine as an exception, and the engine's
// warnings become Python's. Make one on the stack, or bind with nanobind::call_guard<NativeCall>().
class NativeCall {
 public:
  NativeCall();

 private:
  void run_signal_handlers();

  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  Caller caller_;
  CallerScope scope_;
  nanobind::gil_scoped_release release_;
};

// For a result that has to become a Python object afterwards.
template <class Work>
auto without_gil(const Work& work) {
  const NativeCall call;
  return work();
}

}  // namespace hornbeam
