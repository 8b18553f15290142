#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

// All throw a FileError that names the file and the cause.
namespace hornbeam {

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
