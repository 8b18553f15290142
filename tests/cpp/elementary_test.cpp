#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "math/special_functions.h"

namespace hornbeam {
namespace {

template <class T>
class ElementaryTest : public testing::Test {
 protected:
  // In units of the last place, over arguments of either sign from 2^-30 to 2^10.
  template <class Ours, class Exact>
  static double worst_error(const Ours& ours, const Exact& exact) {
    std::mt19937_64 random(1);
    std::uniform_real_distribution<T> fraction(-1, 1);
    double worst = 0;
    for (int trial = 0; trial < 20'000; ++trial) {
      const T x = std::ldexp(fraction(random), trial % 41 - 30);
      const long double expected = exact(static_cast<long double>(x));
      const T rounded = std::abs(static_cast<T>(expected));
      if (!std::isfinite(rounded)) {
        EXPECT_EQ(std::fpclassify(ours(x)), std::fpclassify(rounded)) << x;
        continue;
      }
      const auto error =
          std::abs(ours(x) - expected) / (std::nextafter(rounded, kInfinity) - rounded);
      if (!(error <= worst)) worst = static_cast<double>(error);
    }
    return worst;
  }

  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
};
using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(ElementaryTest, Precisions);

TYPED_TEST(ElementaryTest, IsCloseToTheLibrary) {
  using T = TypeParam;
  EXPECT_LT(this->worst_error(portable_exp<T>, expl), 1.5);
  EXPECT_LT(this->worst_error(portable_log<T>, logl), 1.5);
  EXPECT_LT(this->worst_error(portable_log1p<T>, log1pl), 2);
  EXPECT_LT(this->worst_error(portable_expm1<T>, expm1l), 5);
  EXPECT_LT(this->worst_error(portable_tanh<T>, tanhl), 5);
  EXPECT_LT(this->worst_error(softplus<T>, [](long double x) { return log1pl(expl(x)); }), 4);
}

TYPED_TEST(ElementaryTest, EndsOfTheRange) {
  using T = TypeParam;
  const T infinity = this->kInfinity;
  EXPECT_EQ(portable_exp(T{0}), 1);
  EXPECT_EQ(portable_exp(-infinity), 0);
  EXPECT_EQ(portable_exp(infinity), infinity);
  EXPECT_EQ(portable_log(T{1}), 0);
  EXPECT_EQ(portable_log(T{0}), -infinity);
  EXPECT_EQ(portable_log(infinity), infinity);
  EXPECT_EQ(portable_log1p(T{-1}), -infinity);
  EXPECT_EQ(portable_tanh(-infinity), -1);
  EXPECT_EQ(sigmoid(-infinity), 0);
  for (const T x : {std::numeric_limits<T>::denorm_min(), std::numeric_limits<T>::max()}) {
    EXPECT_NEAR(portable_log(x) / std::log(x), 1, std::numeric_limits<T>::epsilon());
  }
  EXPECT_TRUE(std::isnan(portable_exp(std::numeric_limits<T>::quiet_NaN())));
  EXPECT_TRUE(std::isnan(portable_log(std::numeric_limits<T>::quiet_NaN())));
}

TEST(SpecialFunctionsTest, AreCloseToTheLibrary) {
  for (int step = -800; step <= 800; ++step) {
    const double x = step / 100.0;
    EXPECT_NEAR(portable_erf(x), std::erf(x), 6e-16);
    const double y = std::exp(11 * x);
    EXPECT_NEAR(portable_log_gamma(y), std::lgamma(y), 1e-13 * (1 + std::abs(std::lgamma(y))));
    EXPECT_NEAR(portable_pow(y, 0.3) / std::pow(y, 0.3), 1, 1e-14);
  }
  EXPECT_EQ(portable_pow(0, 0), 1);
  EXPECT_EQ(portable_pow(0, 0.5), 0);
}

}  // namespace
}  // namespace hornbeam
