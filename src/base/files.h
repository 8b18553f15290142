#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Both throw a FileError that names the file and the cause.
namespace hornbeam {

std::string read_file(const std::filesystem::path& path);

// After a failure or a crash, the file has its old content or all of the new. An existing file
// keeps its permissions, and a symbolic link keeps pointing to it.
void replace_file(const std::filesystem::path& path, std::string_view content);

}  // namespace hornbeam
