#include "capi/calls.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "base/files.h"
#include "devices/environment.h"
#include "model/document.h"

namespace hornbeam::capi {
namespace {

class CallbackError : public Error {
 public:
  using Error::Error;
};

// Of a fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 2048> last_error;

hornbeam_status failed(hornbeam_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

struct WarningHandler {
  void (*function)(void*, const char*) = nullptr;
  void* context = nullptr;
};

std::mutex handler_mutex;
WarningHandler warning_handler;

void pass_warning_on(const std::string& message) {
  std::unique_lock lock(handler_mutex);
  const WarningHandler current = warning_handler;
  lock.unlock();
  if (current.function != nullptr) return current.function(current.context, message.c_str());
  const Caller nobody;
  const CallerScope scope(nobody);
  warn(message);
}

}  // namespace

hornbeam_status status_of_failure() noexcept {
  try {
    throw;
  } catch (const InputError& error) {
    return failed(HORNBEAM_INVALID_INPUT, error.what());
  } catch (const FileError& error) {
    return failed(HORNBEAM_FILE_ERROR, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return failed(HORNBEAM_FILE_ERROR, error.what());
  } catch (const DeviceError& error) {
    return failed(HORNBEAM_DEVICE_ERROR, error.what());
  } catch (const CallbackError& error) {
    return failed(HORNBEAM_CALLBACK_FAILED, error.what());
  } catch (const std::bad_alloc&) {
    return failed(HORNBEAM_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(HORNBEAM_OTHER_ERROR, error.what());
  } catch (...) {
    return failed(HORNBEAM_OTHER_ERROR, "a callback threw an exception of an unknown type");
  }
}

const Caller& caller() {
  static const Caller kCaller{.warn = pass_warning_on};
  return kCaller;
}

std::string text_from(const char* text, const char* name) {
  std::string copy = &required(text, name);
  if (!is_utf8(copy)) throw InputError(name, " must be UTF-8");
  return copy;
}

std::vector<std::string> texts_from(const char* const* texts, size_t count, const char* name) {
  const auto given = list_from(texts, count, name);
  const std::string item = join_text("each of ", name);
  std::vector<std::string> copies(given.size());
  std::ranges::transform(given, copies.begin(),
                         [&](const char* text) { return text_from(text, item.c_str()); });
  return copies;
}

std::filesystem::path path_from(const char* path) { return path_of(&required(path, "path")); }

void copy_options(void* known, size_t known_size, const size_t* given) {
  constexpr size_t kLargest = 4096;
  const size_t size = *given;
  if (size < sizeof size || size > kLargest || size % sizeof size != 0) {
    throw InputError("options.size must be the size of the structure, but is ", size);
  }
  const std::span bytes(reinterpret_cast<const char*>(given), size);
  const size_t shared = std::min(size, known_size);
  if (std::ranges::any_of(bytes.subspan(shared), [](char byte) { return byte != 0; })) {
    throw InputError("an option is set that needs a later release than " HORNBEAM_VERSION);
  }
  std::memcpy(known, given, shared);
}

void forget_last_error() noexcept { last_error[0] = 0; }

void fail_in_callback(const char* name, int code) {
  throw CallbackError("the ", name, " callback returned ", code,
                      last_error[0] == 0 ? "" : " after this error: ", last_error.data());
}

}  // namespace hornbeam::capi

using namespace hornbeam::capi;

const char* hornbeam_last_error() { return last_error.data(); }

const char* hornbeam_version() { return HORNBEAM_VERSION; }

int32_t hornbeam_gpu_count() {
  int32_t count = 0;
  guarded([&] { count = hornbeam::gpu_count(); });
  return count;
}

void hornbeam_set_warning_handler(void (*handler)(void*, const char*), void* context) {
  const std::lock_guard lock(handler_mutex);
  warning_handler = {handler, context};
}
