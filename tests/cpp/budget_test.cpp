#include "base/budget.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>
#include <set>

#include "backends.h"
#include "compute/array_kernel.h"

namespace hornbeam {
namespace {

constexpr int64_t kMebibytes = 1 << 20;

std::shared_ptr<Budget> smallest_budget() {
  return Budget::create({.host_bytes = 0, .device_bytes = 0, .directory = testing::TempDir()});
}

int64_t resident_bytes() {
  int64_t pages[2] = {};
  std::ifstream("/proc/self/statm") >> pages[0] >> pages[1];
  return pages[1] * sysconf(_SC_PAGESIZE);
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

}  // namespace
}  // namespace hornbeam
