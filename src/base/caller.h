#pragma once

#include <functional>
#include <string>

namespace hornbeam {

// How long-running code reaches whoever called the library, on the calling thread.
struct Caller {
  // Throws to abandon the call. Invoked often, so it should limit its own rate.
  std::function<void()> poll_interrupt;
  std::function<void(const std::string&)> warn;
};

// Makes `caller` this thread's caller while the scope lives.
class CallerScope {
 public:
  explicit CallerScope(const Caller& caller);
  ~CallerScope();
  CallerScope(const CallerScope&) = delete;
  CallerScope& operator=(const CallerScope&) = delete;

 private:
  const Caller* previous_;
};

// This thread's caller, for a scope in which its warnings are dropped if `silent`.
Caller current_caller(bool silent);

void poll_interrupt();

// Without a caller the message goes to standard error.
void warn(const std::string& message);

}  // namespace hornbeam
