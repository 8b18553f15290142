#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace hornbeam::os {

// The number after `key` in a file of "key number" lines.
std::optional<int64_t> entry_of(const std::filesystem::path& file, const std::string& key);

// A process's control groups, with their ancestors. Each call gives the tightest of their limits.
struct Cgroups {
  std::filesystem::path membership = "/proc/self/cgroup";
  std::filesystem::path mount = "/sys/fs/cgroup";

  std::optional<int64_t> core_quota() const;  // rounded up
  std::optional<int64_t> memory_left() const;
};

}  // namespace hornbeam::os
