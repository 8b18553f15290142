// Tests that read /proc, or cgroups.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>

#include "backend/cpu/cpu_backend.h"
#include "base/budget.h"
#include "base/os/linux_cgroups.h"
#include "compute/array_kernel.h"

namespace hornbeam {
namespace {

constexpr int64_t kMebibytes = 1 << 20;

std::shared_ptr<Budget> smallest_budget() {
  return Budget::create({.host_bytes = 0, .directory = testing::TempDir()});
}

int64_t resident_bytes() {
  int64_t pages[2] = {};
  std::ifstream("/proc/self/statm") >> pages[0] >> pages[1];
  return pages[1] * os::page_bytes();
}

TEST(BudgetTest, ArraysFarBeyondTheLimitKeepTheirValuesButNotTheirMemory) {
  const auto backend = std::make_unique<cpu::CpuBackend>(2);
  const BudgetScope scope(smallest_budget());
  const int64_t before = resident_bytes();
  const Buffer<float> values(host_memory(), 32 * kMebibytes);
  backend->arrays().run(FillFloats{values.data(), 3}, values.size());
  const Buffer<float> copy = values.copied_to(host_memory());
  EXPECT_TRUE(is_paging());
  EXPECT_EQ(backend->arrays().find_outside(copy.data(), copy.size(), {3, 3}), -1);
  EXPECT_LT(resident_bytes() - before, 4 * Budget::current()->share());
}

TEST(BudgetTest, ManySmallArraysKeepToTheLimit) {
  const BudgetScope scope(smallest_budget());
  const int64_t before = resident_bytes();
  std::vector<Buffer<uint8_t>> arrays(1500);
  for (Buffer<uint8_t>& array : arrays) {
    array = Buffer<uint8_t>::zeros(host_memory(), 50'000);
    end_step();
  }
  EXPECT_LT(resident_bytes() - before, 4 * Budget::current()->share());
}

TEST(BudgetTest, ArraysMadePageByPageShareFilesButNotBytes) {
  const BudgetScope scope(smallest_budget());
  const auto files = [] {
    std::ifstream maps("/proc/self/maps");
    std::set<std::string> names;
    for (std::string word; maps >> word;) {
      if (word.find("/hornbeam-") != std::string::npos) names.insert(word);
    }
    return std::ssize(names);
  };
  const int64_t before = files();
  std::vector<Buffer<uint8_t>> arrays;
  for (uint8_t number = 0; number < 200; ++number) {
    const Buffer<uint8_t>& array = arrays.emplace_back(host_memory(), 200'001, Residence::kLast);
    prepare_to_write(array.data(), array.bytes());
    std::fill_n(array.data(), array.size(), number);
    end_step();
  }
  EXPECT_LT(files() - before, 12);
  for (uint8_t number = 0; number < 200; ++number) {
    const Buffer<uint8_t>& array = arrays[number];
    prepare_to_write(array.data(), array.bytes());
    EXPECT_EQ(std::count(array.data(), array.data() + array.size(), number), array.size());
    end_step();
  }
  arrays.clear();
  EXPECT_EQ(files(), before);
}

TEST(LinuxTest, TheTightestCgroupQuotaCounts) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / "hornbeam_cgroups";
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  const auto quota_for = [&](const std::string& membership) {
    write("membership", membership);
    return os::Cgroups{root / "membership", root}.core_quota();
  };
  write("pod/cpu.max", "250000 100000\n");
  write("pod/box/cpu.max", "max 100000\n");
  write("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota_for("0::/pod/box\n"), 3);
  EXPECT_EQ(quota_for("3:cpuset:/pod\n2:cpu,cpuacct:/job\n"), 1);
  EXPECT_EQ(quota_for("0::/\n"), std::nullopt);
  write("pod/memory.max", "1000\n");
  write("pod/memory.stat", "anon 300\nfile 600\n");
  write("pod/box/memory.max", "max\n");
  write("membership", "0::/pod/box\n");
  EXPECT_EQ((os::Cgroups{root / "membership", root}.memory_left()), 700);
  std::filesystem::remove_all(root);
}

#ifdef HB_X86
TEST(Linux, TheKernelsAreTheWidestThatTheProcessorHas) {
  std::ifstream file("/proc/cpuinfo");
  const std::set<std::string> words{std::istream_iterator<std::string>(file), {}};
  const cpu::Simd expected = words.contains("avx512vl") ? cpu::Simd::kAvx512
                             : words.contains("avx2")   ? cpu::Simd::kAvx2
                                                        : cpu::Simd::kBaseline;
  EXPECT_EQ(cpu::best_supported_simd(), expected);
}
#endif

}  // namespace
}  // namespace hornbeam
