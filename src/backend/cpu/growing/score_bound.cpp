#include "backend/cpu/growing/score_bound.h"

#include <cstring>
#include <utility>

#include "math/fixed_point.h"

namespace hornbeam::cpu {
namespace {

template <int kWidth>
struct Lanes {
  using Reals __attribute__((vector_size(8 * kWidth))) = double;
  using Integers __attribute__((vector_size(8 * kWidth))) = int64_t;

  struct Sums {
    Integers gradient;
    Integers hessian;
  };

  // Shuffles within 128 bits are cheaper, and will do if the order of the sums does not matter.
  template <bool kInOrder>
  static Sums load(const GradientSum* sums) {
    if constexpr (kWidth == 1) {
      return {Integers{sums->gradient}, Integers{sums->hessian}};
    } else {
      Integers low;
      Integers high;
      std::memcpy(&low, sums, sizeof low);
      std::memcpy(&high, sums + kWidth / 2, sizeof high);
      return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
        constexpr auto kFrom = [](int lane) {
          return kInOrder ? 2 * lane : lane / 2 * 2 + lane % 2 * kWidth;
        };
        return Sums{__builtin_shufflevector(low, high, kFrom(kLane)...),
                    __builtin_shufflevector(low, high, (kFrom(kLane) + 1)...)};
      }(std::make_integer_sequence<int, kWidth>());
    }
  }

  static Integers bits(Reals values) { return reinterpret_cast<Integers>(values); }
};

template <int kWidth, bool kWide>
struct Children {
  using Own = Lanes<kWidth>;
  using Reals = typename Own::Reals;
  using Integers = typename Own::Integers;

  Reals left_square;
  Reals right_square;
  Reals left_curve;
  Reals right_curve;
  Integers too_light;  // in the sign bit

  Children(const ScoreBound& node, typename Own::Sums side, GradientSum added) {
    const auto real = [](Integers values, int64_t offset) {
      if constexpr (kWide) return __builtin_convertvector(values + offset, Reals);
      return reinterpret_cast<Reals>(values + (offset + bits_as<int64_t>(kIntegerWindow))) -
             kIntegerWindow;
    };
    // Wide sums lose bits as doubles, so they are subtracted first.
    const auto rest = [&](Reals left, Integers values, int64_t offset, int64_t total) {
      return kWide ? real(-values, total - offset) : static_cast<double>(total) - left;
    };
    const Reals left_gradient = real(side.gradient, added.gradient);
    const Reals left_hessian = real(side.hessian, added.hessian);
    const Reals right_gradient =
        rest(left_gradient, side.gradient, added.gradient, node.total.gradient);
    const Reals right_hessian = rest(left_hessian, side.hessian, added.hessian, node.total.hessian);
    left_square = left_gradient * left_gradient;
    right_square = right_gradient * right_gradient;
    left_curve = left_hessian + node.lambda;
    right_curve = right_hessian + node.lambda;
    too_light =
        Own::bits((left_hessian < right_hessian ? left_hessian : right_hessian) - node.lightest);
  }

  // The sign bit is set if the bound is below the target.
  Integers falls_short(double target) const {
    return too_light |
           Own::bits((left_square - target * left_curve) * right_curve + right_square * left_curve);
  }

  // A light child can make the quotient NaN, which the comparison drops.
  Reals bound() const {
    const Reals quotient =
        (left_square * right_curve + right_square * left_curve) / (left_curve * right_curve);
    const auto marked = reinterpret_cast<Reals>(Own::bits(quotient) | (too_light & INT64_MIN));
    const Reals none = Reals{} - 1;
    return marked > none ? marked : none;
  }
};

// Calls kernel.operator()<kWidth, kWide, kHasMissing>(). The last vector may overlap the one before
// it, so vectors are used only if the sides fill one.
template <class Kernel>
auto in_vectors(Simd simd, bool wide, GradientSum missing, int32_t count, const Kernel& kernel) {
  const auto run = [&]<bool kWide, bool kHasMissing>() {
    return with_simd(simd, [&](auto level) {
      constexpr int kWidth = VectorOf<double, level>::kLanes;
      if (count < kWidth) return kernel.template operator()<1, kWide, kHasMissing>();
      return kernel.template operator()<kWidth, kWide, kHasMissing>();
    });
  };
  if (wide) return run.template operator()<true, true>();
  return missing.is_zero() ? run.template operator()<false, false>()
                           : run.template operator()<false, true>();
}

}  // namespace

bool ScoreBound::any_reaches(Simd simd, const GradientSum* sides, int32_t count,
                             GradientSum missing, double target) const {
  return in_vectors(simd, wide, missing, count, [&]<int kWidth, bool kWide, bool kHasMissing> {
    using Own = Children<kWidth, kWide>;
    typename Own::Integers all_short = ~typename Own::Integers{};
    for (int32_t i = 0; i < count; i += kWidth) {
      const auto side = Lanes<kWidth>::template load<false>(sides + lesser(i, count - kWidth));
      all_short &= Own(*this, side, {}).falls_short(target);
      if (kHasMissing) all_short &= Own(*this, side, missing).falls_short(target);
    }
    int64_t all = -1;
    for (int lane = 0; lane < kWidth; ++lane) all &= all_short[lane];
    return all >= 0;
  });
}

double ScoreBound::measure(Simd simd, const GradientSum* sides, int32_t count, GradientSum missing,
                           double* bounds) const {
  return in_vectors(simd, wide, missing, count, [&]<int kWidth, bool kWide, bool kHasMissing> {
    using Own = Children<kWidth, kWide>;
    using Reals = typename Own::Reals;
    const auto higher = [](Reals a, Reals b) { return a > b ? a : b; };
    const ScoreBound node = *this;
    Reals highest = Reals{} - 1;
    for (int32_t i = 0, last = count - kWidth; i < last + kWidth; i += kWidth) {
      const auto side = Lanes<kWidth>::template load<true>(sides + lesser(i, last));
      Reals own = Own(node, side, {}).bound();
      if (kHasMissing) own = higher(own, Own(node, side, missing).bound());
      std::memcpy(bounds + lesser(i, last), &own, sizeof own);
      highest = higher(highest, own);
    }
    double most = -1;
    for (int lane = 0; lane < kWidth; ++lane) most = greater(most, highest[lane]);
    return most;
  });
}

}  // namespace hornbeam::cpu
