#pragma once

#include <hornbeam/hornbeam.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/caller.h"
#include "base/error.h"

// What every function of the C API does with its arguments, its warnings and its failures.
namespace hornbeam::capi {

// Stands for the calling thread's current exception, whose message it keeps.
hornbeam_status status_of_failure() noexcept;

// Passes warnings to the user's handler.
const Caller& caller();

template <class Work>
hornbeam_status guarded(const Work& work) noexcept {
  try {
    const CallerScope scope(caller());
    work();
    return HORNBEAM_OK;
  } catch (...) {
    return status_of_failure();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw InputError(name, " must not be null");
  return *pointer;
}

// For a function whose last argument receives what `make` returns in a unique_ptr.
template <class Object, class Make>
hornbeam_status made(Object** output, const Make& make) noexcept {
  return guarded([&] {
    Object*& target = required(output, "the pointer for the result");
    target = make().release();
  });
}

template <class T, class Value>
void give_if_wanted(T* output, Value value) {
  if (output != nullptr) *output = value;
}

template <class T>
std::span<T> list_from(T* items, size_t count, const char* name) {
  if (count > PTRDIFF_MAX / sizeof(T)) throw InputError(name, " cannot have ", count, " items");
  return {count == 0 ? nullptr : &required(items, name), count};
}

// Both refuse what is not UTF-8, since a model file that held it could not be read.
std::string text_from(const char* text, const char* name);
std::vector<std::string> texts_from(const char* const* texts, size_t count, const char* name);

inline std::optional<std::string> optional_text(const char* text, const char* name) {
  return text == nullptr ? std::nullopt : std::optional(text_from(text, name));
}

// A null path is refused. Its bytes are the system's business.
std::filesystem::path path_from(const char* path);

// Copies a structure from a program that may have been built with an earlier or later header.
void copy_options(void* known, size_t known_size, const size_t* given);

template <class Options>
Options options_from(const Options* given) {
  Options options{};
  if (given != nullptr) copy_options(&options, sizeof options, &given->size);
  return options;
}

void forget_last_error() noexcept;
[[noreturn]] void fail_in_callback(const char* name, int code);

template <class Callback, class... Arguments>
void call_back(const char* name, Callback callback, Arguments... arguments) {
  forget_last_error();
  if (const int code = callback(arguments...); code != 0) fail_in_callback(name, code);
}

}  // namespace hornbeam::capi
