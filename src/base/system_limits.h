#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace hornbeam {

// The cores that this process may use: its affinity mask, capped by its cgroups' CPU quota.
int available_cores();

// What the process could still use: the system's available memory, capped by its cgroups'.
int64_t available_host_bytes();

// A process's control groups, with their ancestors. Each call gives the tightest of their limits.
struct Cgroups {
  std::filesystem::path membership = "/proc/self/cgroup";
  std::filesystem::path mount = "/sys/fs/cgroup";

  std::optional<int64_t> core_quota() const;  // rounded up
  std::optional<int64_t> memory_left() const;
};

}  // namespace hornbeam
