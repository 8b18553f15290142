#include "base/threads.h"

#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <numeric>

#include "base/caller.h"
#include "base/error.h"
#include "base/system_limits.h"
#include "ranks.h"

namespace hornbeam {
namespace {

TEST(ThreadsTest, EveryTaskRunsOnceOnAWorkerOfItsOwn) {
  run_ranks(3, [](Communicator&) {
    const Threads threads(4);
    for (int64_t tasks = 0; tasks < 300; ++tasks) {
      std::vector<int> runs(tasks);
      std::vector<std::atomic<int>> busy(threads.count());
      threads.run(tasks, [&](int64_t index, int worker) {
        EXPECT_EQ(busy.at(worker)++, 0);
        ++runs[index];
        --busy[worker];
      });
      EXPECT_EQ(runs, std::vector(tasks, 1));
    }
    return true;
  });
}

TEST(ThreadsTest, FailuresAndInterruptsReachTheCaller) {
  const Threads threads(3);
  EXPECT_THROW(threads.run(100,
                           [](int64_t index, int) {
                             if (index == 40) throw InputError("failed");
                           }),
               InputError);
  const Caller impatient{[] { throw FileError("interrupted"); }};
  const CallerScope scope(impatient);
  EXPECT_THROW(threads.run(INT64_MAX / 2, [](int64_t, int) {}), FileError);
}

TEST(ThreadsTest, TheTightestCgroupQuotaCounts) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / "hornbeam_cgroups";
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  const auto quota_for = [&](const std::string& membership) {
    write("membership", membership);
    return Cgroups{root / "membership", root}.core_quota();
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
  EXPECT_EQ((Cgroups{root / "membership", root}.memory_left()), 700);
  std::filesystem::remove_all(root);
}

TEST(ThreadGroupTest, ARankThatLeavesFailsTheOthers) {
  EXPECT_THROW(
      run_ranks(3, [](Communicator& group) { return group.rank() == 1 ? 0 : group.sum_of(1); }),
      Error);
}

}  // namespace
}  // namespace hornbeam
