#include "base/system_limits.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/portable.h"

namespace hornbeam {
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

// The number after `key` in a file of "key number" lines.
std::optional<int64_t> entry_of(const path& file, const std::string& key) {
  std::ifstream words(file);
  int64_t number = 0;
  for (std::string word; words >> word;) {
    if (word == key && words >> number) return number;
  }
  return std::nullopt;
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

int cores_in_affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

// Of a list, the first number is the outermost level's. OpenMP too ignores any other text.
int thread_count_in(const char* variable) {
  const char* text = std::getenv(variable);
  int count = 0;
  if (text != nullptr) std::istringstream(text) >> count;
  return count > 0 ? count : INT32_MAX;
}

}  // namespace

std::optional<int64_t> Cgroups::core_quota() const { return tightest(*this, "cpu", quota_of); }

std::optional<int64_t> Cgroups::memory_left() const {
  return tightest(*this, "memory", memory_left_in);
}

ResidentFiles::~ResidentFiles() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t ResidentFiles::bytes() {
  if (process_ != getpid()) {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    process_ = getpid();
  }
  std::array<char, 256> text{};
  if (pread(descriptor_, text.data(), text.size() - 1, 0) < 0) {
    process_ = 0;
    throw FileError("cannot keep to a memory limit, because /proc/self/statm cannot be read");
  }
  int64_t pages[3] = {};
  std::istringstream(text.data()) >> pages[0] >> pages[1] >> pages[2];
  return pages[2] * getpagesize();
}

int available_cores() {
  static const std::optional<int64_t> quota = Cgroups().core_quota();
  return static_cast<int>(std::min<int64_t>(cores_in_affinity_mask(), quota.value_or(INT32_MAX)));
}

int default_threads() {
  // Read once, because another thread may be changing the environment.
  static const int limit =
      std::min(thread_count_in("OMP_NUM_THREADS"), thread_count_in("OMP_THREAD_LIMIT"));
  return std::min(available_cores(), limit);
}

int64_t available_host_bytes() {
  const int64_t system = 1024 * entry_of("/proc/meminfo", "MemAvailable:").value_or(0);
  return std::min(system, Cgroups().memory_left().value_or(system));
}

}  // namespace hornbeam
