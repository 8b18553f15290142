#include "native_call.h"

#include <nanobind/stl/string.h>

namespace nb = nanobind;

namespace hornbeam {
namespace {

// Taking the GIL can cost 5 ms when another thread holds it.
constexpr std::chrono::milliseconds kPollInterval{100};

void warn_in_python(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("hornbeam._base.warnings").attr("warn")(message);
}

}  // namespace

NativeCall::NativeCall()
    : caller_{[this] { run_signal_handlers(); }, warn_in_python}, scope_(caller_) {}

void NativeCall::run_signal_handlers() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace hornbeam
