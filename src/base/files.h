#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "base/error.h"

// All throw a FileError that names the file and the cause.
namespace hornbeam {

// Between paths and UTF-8. On Windows, the path's own conversions would use the system's code page.
std::string text_of(const std::filesystem::path& path);
std::filesystem::path path_of(std::string_view text);

// Returns work(). If the system refuses, the error reads "cannot <verb> <name>: <cause>".
template <class Work>
auto trying_to(const char* verb, const std::string& name, const Work& work) {
  try {
    return work();
  } catch (const std::system_error& error) {
    throw FileError("cannot ", verb, " ", name, ": ", error.code().message());
  }
}

std::string read_file(const std::filesystem::path& path);

// New content for a file, and the only way that Hornbeam writes one. After a failure or a crash,
// the file has its old content or all of the new. An existing file keeps its permissions, and
// nobody whom they shut out can open the new content at any time. A symbolic link keeps pointing to
// the file. A pipe or a device is written directly.
class FileReplacement {
 public:
  explicit FileReplacement(const std::filesystem::path& path);
  ~FileReplacement();  // discards what was not committed

  // The open file to write to, which the caller does not close.
  int descriptor() const;
  void commit();

 private:
  class Draft;
  std::string name_;
  std::unique_ptr<Draft> draft_;
};

void replace_file(const std::filesystem::path& path, std::string_view content);

// With what `write` puts into the descriptor.
void replace_file(const std::filesystem::path& path, const std::function<void(int)>& write);

}  // namespace hornbeam
