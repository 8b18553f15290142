#include "base/os/linux_cgroups.h"

#include <algorithm>
#include <fstream>

#include "base/portable.h"

namespace hornbeam::os {
namespace {

using std::filesystem::path;

// Version 2 keeps "quota period" in one file, version 1 in two. No limit is "max" or -1.
std::optional<int64_t> quota_of(const path& cgroup) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ceil_div(quota, period);
}

// Cached files can be dropped, so only anonymous memory counts as used.
std::optional<int64_t> memory_left_in(const path& cgroup) {
  int64_t limit = 0;
  if (std::ifstream(cgroup / "memory.max") >> limit) {
    return limit - entry_of(cgroup / "memory.stat", "anon").value_or(0);
  }
  if (std::ifstream(cgroup / "memory.limit_in_bytes") >> limit) {
    return limit - entry_of(cgroup / "memory.stat", "total_rss").value_or(0);
  }
  return std::nullopt;
}

std::optional<int64_t> tightest(const Cgroups& cgroups, const std::string& controller,
                                std::optional<int64_t> (*limit_of)(const path&)) {
  std::optional<int64_t> found;
  std::ifstream lines(cgroups.membership);
  std::string id;
  std::string controllers;
  std::string name;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, name)) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    for (path cgroup = path(name).relative_path();; cgroup = cgroup.parent_path()) {
      if (const auto limit = limit_of(cgroups.mount / controllers / cgroup)) {
        found = std::min(*limit, found.value_or(*limit));
      }
      if (cgroup.empty()) break;
    }
  }
  return found;
}

}  // namespace

std::optional<int64_t> entry_of(const path& file, const std::string& key) {
  std::ifstream words(file);
  int64_t number = 0;
  for (std::string word; words >> word;) {
    if (word == key && words >> number) return number;
  }
  return std::nullopt;
}

std::optional<int64_t> Cgroups::core_quota() const { return tightest(*this, "cpu", quota_of); }

std::optional<int64_t> Cgroups::memory_left() const {
  return tightest(*this, "memory", memory_left_in);
}

}  // namespace hornbeam::os
