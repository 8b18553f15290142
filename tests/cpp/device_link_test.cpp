#include "compute/device_link.h"

#include <gtest/gtest.h>

#include <utility>

#include "base/caller.h"
#include "ranks.h"

namespace hornbeam {
namespace {

class NumberedLink final : public DeviceLink {
 public:
  NumberedLink(uint64_t gpu, std::string obstacle) : gpu_(gpu), obstacle_(std::move(obstacle)) {}

  Identity identity() const override { return {gpu_, 0}; }
  std::string obstacle() const override { return obstacle_; }
  void connect(Communicator& /*group*/) override {}
  void sum(Communicator& /*group*/, std::span<const std::span<int64_t>> /*arrays*/) override {}

 private:
  uint64_t gpu_;
  std::string obstacle_;
};

// What each rank ends up with, after any warning. GPU 0 stands for a rank on the CPU.
std::vector<std::string> outcomes(const std::vector<uint64_t>& gpus, int rank_without_nccl = -1) {
  return run_ranks(static_cast<int>(gpus.size()), [&](Communicator& group) {
    std::string outcome;
    const Caller caller{[] {}, [&](const std::string& warning) { outcome = warning + "; "; }};
    const CallerScope scope(caller);
    const uint64_t gpu = gpus[group.rank()];
    auto link = std::make_unique<NumberedLink>(gpu, group.rank() == rank_without_nccl ? "no" : "");
    const bool linked = connect_if_possible(group, gpu == 0 ? nullptr : std::move(link)) != nullptr;
    return outcome + (linked ? "link" : "host");
  });
}

using Outcomes = std::vector<std::string>;

TEST(DeviceLinkTest, OnlyRanksWithGpusOfTheirOwnAreLinked) {
  EXPECT_EQ(outcomes({1, 2, 3}), Outcomes(3, "link"));
  EXPECT_EQ(outcomes({1, 2, 1}), Outcomes(3, "host"));
  EXPECT_EQ(outcomes({1, 0}), Outcomes(2, "host"));
  EXPECT_EQ(outcomes({1}), Outcomes(1, "host"));
}

TEST(DeviceLinkTest, AMissingLibraryIsReportedOnEveryRank) {
  EXPECT_EQ(outcomes({1, 2}, 1),
            (Outcomes{"another worker cannot load NCCL, so histograms go through the host; host",
                      "no, so histograms go through the host; host"}));
}

}  // namespace
}  // namespace hornbeam
