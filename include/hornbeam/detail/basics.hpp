// Errors, results, and what the other parts need to call the C API.
#pragma once

#include <hornbeam/hornbeam.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hornbeam::inline v1 {

// Every failure throws this, except that a lack of host memory throws std::bad_alloc, and that what
// a callback throws reaches the caller as it is.
class Error : public std::runtime_error {
 public:
  Error(hornbeam_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  hornbeam_status status() const noexcept { return status_; }

 private:
  hornbeam_status status_;
};

namespace detail {

// What a callback threw, on its way past the C API.
// It is in a function, since Clang for Windows would define an inline variable once for each file.
inline std::exception_ptr& thrown() {
  thread_local std::exception_ptr exception;
  return exception;
}

// The body of a callback whose context is a Target.
template <class Target, class Work>
int relay(void* context, const Work& work) noexcept {
  try {
    work(*static_cast<Target*>(context));
    return 0;
  } catch (...) {
    thrown() = std::current_exception();
    return 1;
  }
}

inline void check(hornbeam_status status) {
  if (status == HORNBEAM_CALLBACK_FAILED && thrown())
    std::rethrow_exception(std::exchange(thrown(), {}));
  if (status == HORNBEAM_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != HORNBEAM_OK) throw Error(status, hornbeam_last_error());
}

struct Free {
  void operator()(hornbeam_data* data) const { hornbeam_data_free(data); }
  void operator()(hornbeam_model* model) const { hornbeam_model_free(model); }
  void operator()(hornbeam_report* report) const { hornbeam_report_free(report); }
  void operator()(hornbeam_result* result) const { hornbeam_result_free(result); }
  void operator()(hornbeam_scores* scores) const { hornbeam_scores_free(scores); }
  void operator()(hornbeam_texts* texts) const { hornbeam_texts_free(texts); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Free>;

// Calls a function whose last argument receives an object.
template <class Object, class Function, class... Arguments>
Owned<Object> make(Function function, Arguments... arguments) {
  Object* made = nullptr;
  check(function(arguments..., &made));
  return Owned<Object>(made);
}

template <class Function, class... Arguments>
std::vector<std::string> make_texts(Function function, Arguments... arguments) {
  const auto texts = make<hornbeam_texts>(function, arguments...);
  std::vector<std::string> copies(texts->count);
  for (std::size_t i = 0; i < texts->count; ++i)
    copies[i].assign(texts->items[i], texts->lengths[i]);
  return copies;
}

// The C API would take the first zero byte for the end.
inline const char* c_text(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    throw Error(HORNBEAM_INVALID_INPUT, "text must not hold a zero byte");
  }
  return text.c_str();
}

// In UTF-8, on every system.
inline std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

inline const char* c_text_or_null(const std::string& text) {
  return text.empty() ? nullptr : c_text(text);
}

inline std::vector<const char*> c_texts(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = c_text(texts[i]);
  return pointers;
}

// For an option that may be absent, which an object that has been moved from must not pass for.
template <class Wrapper>
auto optional_handle(const Wrapper* wrapper) {
  if (wrapper != nullptr && wrapper->handle() == nullptr) {
    throw Error(HORNBEAM_INVALID_INPUT, "an option points to an object that has been moved from");
  }
  return wrapper == nullptr ? nullptr : wrapper->handle();
}

}  // namespace detail

// A row-major array of floats, and a range over them. One on a GPU cannot be read by the host.
class Result {
 public:
  explicit Result(detail::Owned<hornbeam_result> result) : result_(std::move(result)) {}

  const float* data() const { return result_->values; }
  std::size_t size() const { return static_cast<std::size_t>(result_->count); }
  const float* begin() const { return data(); }
  const float* end() const { return data() + size(); }
  float operator[](std::size_t position) const { return data()[position]; }

  std::vector<std::int64_t> shape() const {
    return {result_->shape, result_->shape + result_->dimensions};
  }
  bool on_gpu() const { return result_->on_gpu != 0; }

 private:
  detail::Owned<hornbeam_result> result_;
};

inline std::string_view version() { return hornbeam_version(); }

inline int gpu_count() { return hornbeam_gpu_count(); }

// Gives the process's warnings to `handler`, which must not throw. Null restores standard error.
inline void set_warning_handler(void (*handler)(std::string_view message)) {
  const auto forward = [](void* context, const char* message) noexcept {
    reinterpret_cast<decltype(handler)>(context)(message);
  };
  hornbeam_set_warning_handler(handler ? +forward : nullptr, reinterpret_cast<void*>(handler));
}

}  // namespace hornbeam::inline v1
