#include "base/budget.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "backends.h"
#include "compute/array_kernel.h"
#include "devices/environment.h"

namespace hornbeam {
namespace {

constexpr int64_t kMebibytes = 1 << 20;

std::shared_ptr<Budget> smallest_budget() {
  return Budget::create({.host_bytes = 0, .device_bytes = 0, .directory = testing::TempDir()});
}

TEST(BudgetTest, ArraysFarBeyondTheLimitKeepTheirValues) {
  const auto backend = std::make_unique<cpu::CpuBackend>(2);
  const BudgetScope scope(smallest_budget());
  const Buffer<float> values(host_memory(), 12 * kMebibytes);
  backend->arrays().run(FillFloats{values.data(), 3}, values.size());
  const Buffer<float> copy = values.copied_to(host_memory());
  EXPECT_TRUE(is_paging());
  EXPECT_EQ(backend->arrays().find_outside(copy.data(), copy.size(), {3, 3}), -1);
}

TEST(BudgetTest, EndsWithItsLastArray) {
  for (const Residence residence : {Residence::kResident, Residence::kPageable, Residence::kLast}) {
    for (const int64_t bytes : {int64_t{100}, int64_t{200'000}, 32 * kMebibytes}) {
      std::weak_ptr<Budget> budget;
      Buffer<uint8_t> array;
      {
        const BudgetScope scope(smallest_budget());
        budget = Budget::current()->weak_from_this();
        array = Buffer<uint8_t>(host_memory(), bytes, residence);
      }
      array = {};
      EXPECT_TRUE(budget.expired()) << static_cast<int>(residence) << " " << bytes;
    }
  }
}

TEST(BudgetTest, TheMinimumThatARefusalNamesIsEnough) {
  int64_t named = 0;
  try {
    smallest_budget()->require(50 * kMebibytes);
  } catch (const InputError& error) {
    const std::string message = error.what();
    named = std::stoll(message.substr(message.rfind(' '))) * kMebibytes;
  }
  EXPECT_NO_THROW(Budget::create({.host_bytes = named})->require(50 * kMebibytes));
  EXPECT_THROW(Budget::create({.host_bytes = named - kMebibytes})->require(50 * kMebibytes),
               InputError);
}

TEST(BudgetTest, ACacheThatCannotBeMadeIsAFileError) {
  const BudgetScope scope(Budget::create({.host_bytes = 0, .directory = "/no/such/folder"}));
  EXPECT_THROW(Buffer<float>(host_memory(), 32 * kMebibytes), FileError);
}

class OverflowTest : public OnEveryBackend {};
HB_ON_EVERY_BACKEND(OverflowTest);

TEST_P(OverflowTest, SortsAndSumsWorkOnArraysThatDoNotFit) {
  constexpr int64_t kCount = 150'000;
  std::mt19937_64 random(1);
  std::vector<uint64_t> keys(kCount);
  for (uint64_t& key : keys) key = random() % 100'000;
  const bool on_gpu = backend().memory().device().is_cuda();
  const BudgetScope scope(Budget::create({.host_bytes = on_gpu ? 1024 * kMebibytes : 0,
                                          .device_bytes = 0,
                                          .directory = testing::TempDir()}));
  const Buffer<std::byte> filler(
      backend().memory(), 4 * Budget::current()->share(backend().memory()), Residence::kResident);
  const auto sorted = upload(keys);
  const auto order = Buffer<uint32_t>::zeros(backend().memory(), kCount);
  EXPECT_EQ(is_paging(), !on_gpu);
  backend().arrays().sort_pairs(sorted.data(), order.data(), kCount);
  backend().arrays().running_sum(reinterpret_cast<int64_t*>(sorted.data()), kCount);
  std::ranges::sort(keys);
  std::inclusive_scan(keys.begin(), keys.end(), keys.begin());
  EXPECT_TRUE(sorted.to_host() == keys);
}

TEST(FullGpuTest, OnlyASingleWorkerTriesAgainAndOnlyOnce) {
  int calls = 0;
  const auto fits_on_host = [&](const Environment& attempt) {
    ++calls;
    if (!attempt.rows_on_host) throw RowsOutgrowGpu("full");
    return calls;
  };
  EXPECT_EQ(retry_on_full_gpu({}, fits_on_host), 2);
  EXPECT_THROW(retry_on_full_gpu({.group = std::move(make_thread_group(2)[0])}, fits_on_host),
               RowsOutgrowGpu);
  EXPECT_EQ(calls, 3);
  const auto never_fits = [&](const Environment&) {
    ++calls;
    throw RowsOutgrowGpu("full");
  };
  EXPECT_THROW(retry_on_full_gpu({}, never_fits), RowsOutgrowGpu);
  EXPECT_EQ(calls, 5);
}

}  // namespace
}  // namespace hornbeam
