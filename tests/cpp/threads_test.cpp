#include "base/threads.h"

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>

#include "base/caller.h"
#include "base/error.h"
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

TEST(ThreadGroupTest, ARankThatLeavesFailsTheOthers) {
  EXPECT_THROW(
      run_ranks(3, [](Communicator& group) { return group.rank() == 1 ? 0 : group.sum_of(1); }),
      Error);
}

}  // namespace
}  // namespace hornbeam
