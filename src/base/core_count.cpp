#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/threads.h"

namespace hornbeam {
namespace {

// Version 2 keeps "quota period" in one file, version 1 in two. No limit is "max" or -1.
std::optional<int> quota_of(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(lesser<int64_t>(ceil_div(quota, period), INT32_MAX));
}

int cores_in_affinity_mask() {
#ifdef CPU_COUNT
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

std::optional<int> cgroup_core_quota(const std::filesystem::path& membership,
                                     const std::filesystem::path& mount) {
  std::optional<int> tightest;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of(mount / controllers / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

int available_cores() {
  static const std::optional<int> quota = cgroup_core_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  const int cores = cores_in_affinity_mask();
  return std::min(cores, quota.value_or(cores));
}

}  // namespace hornbeam
