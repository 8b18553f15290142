#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace hornbeam {

template <class... Parts>
std::string join_text(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Constructors join their arguments into the message: InputError("row ", row, " is empty").
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const std::string& first, const Parts&... rest)
      : std::runtime_error(join_text(first, rest...)) {}
};

// Bad data, parameters or model content. The message names the column, row or parameter.
class InputError : public Error {
 public:
  using Error::Error;
};

// No GPU, a full GPU, or a failed CUDA call.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// A file could not be opened, read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace hornbeam
