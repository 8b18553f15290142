#include "base/caller.h"

#include <iostream>
#include <utility>

namespace hornbeam {
namespace {
thread_local const Caller* current = nullptr;
}

CallerScope::CallerScope(const Caller& caller) : previous_(std::exchange(current, &caller)) {}

CallerScope::~CallerScope() { current = previous_; }

Caller current_caller(bool silent) {
  Caller caller = current != nullptr ? *current : Caller();
  if (silent) caller.warn = [](const std::string& /*message*/) {};
  return caller;
}

void poll_interrupt() {
  if (current != nullptr && current->poll_interrupt) current->poll_interrupt();
}

void warn(const std::string& message) {
  if (current != nullptr && current->warn) {
    current->warn(message);
  } else {
    std::cerr << "hornbeam: warning: " << message << '\n';
  }
}

}  // namespace hornbeam
