#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

// All throw a FileError that names the file and the cause.
namespace hornbeam {

std::string read_file(const std::filesystem::path& path);

// After a failure or a crash, the file has its old content or all of the new. An existing file
// keeps its permissions, and a symbolic link keeps pointing to it.
void replace_file(const std::filesystem::path& path, std::string_view content);

// The same, with what `write` puts into an open file that it does not close.
void replace_file(const std::filesystem::path& path, const std::function<void(int)>& write);

}  // namespace hornbeam
