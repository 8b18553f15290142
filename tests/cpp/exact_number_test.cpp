#include "model/exact_number.h"

#include <gtest/gtest.h>

#include <vector>

namespace hornbeam {
namespace {

TEST(ExactNumber, OrdersIntegersAmongDoubles) {
  constexpr int64_t kLarge = int64_t{1} << 53;
  const std::vector<Number> ascending{-HUGE_VAL, INT64_MIN,  INT64_MIN + 1, -kLarge - 1, -0x1p53,
                                      -0.5,      0,          0x1p53,        kLarge + 1,  INT64_MAX,
                                      0x1p63,    UINT64_MAX, 0x1p64,        HUGE_VAL};
  for (size_t a = 0; a < ascending.size(); ++a) {
    for (size_t b = 0; b < ascending.size(); ++b) {
      EXPECT_TRUE((ascending[a] <=> ascending[b]) == (a <=> b)) << a << " " << b;
    }
  }
  EXPECT_TRUE(Number(INT64_MIN) == -0x1p63);
  EXPECT_TRUE(Number(-0.0) == 0);
}

TEST(ExactNumber, KeepsEveryDigitAndRoundsOnce) {
  EXPECT_EQ(Number(UINT64_MAX).digits(), "18446744073709551615");
  EXPECT_EQ(Number(INT64_MIN + 1).digits(), "-9223372036854775807");
  // Its nearest double lies halfway between two floats.
  const int64_t tricky = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Number(tricky).to_float(), 0x1p60F + 0x1p37F);
}

}  // namespace
}  // namespace hornbeam
