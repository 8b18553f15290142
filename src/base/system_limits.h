#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace hornbeam {

// The cores that this process may use: its affinity mask, capped by its cgroups' CPU quota.
int available_cores();

// The available cores, capped by OMP_NUM_THREADS and OMP_THREAD_LIMIT. joblib and Dask set these so
// that their workers do not each take every core.
int default_threads();

// What the process could still use: the system's available memory, capped by its cgroups'.
int64_t available_host_bytes();

// Measures the process's resident memory that is backed by files, in a microsecond or two.
class ResidentFiles {
 public:
  ResidentFiles() = default;
  ~ResidentFiles();
  ResidentFiles(const ResidentFiles&) = delete;
  ResidentFiles& operator=(const ResidentFiles&) = delete;

  int64_t bytes();

 private:
  int descriptor_ = -1;
  int process_ = 0;  // the one that the descriptor reports on
};

// A process's control groups, with their ancestors. Each call gives the tightest of their limits.
struct Cgroups {
  std::filesystem::path membership = "/proc/self/cgroup";
  std::filesystem::path mount = "/sys/fs/cgroup";

  std::optional<int64_t> core_quota() const;  // rounded up
  std::optional<int64_t> memory_left() const;
};

}  // namespace hornbeam
