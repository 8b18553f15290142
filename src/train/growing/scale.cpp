#include "train/growing/scale.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hornbeam {
namespace {

constexpr int32_t kInfinityBits = 0x7f800000;
constexpr int64_t kFewRows = 256;

void merge_over_group(Communicator& group, std::vector<GradientRange>& ranges) {
  if (group.size() == 1) return;
  const std::vector<GradientRange> all = group.gather<GradientRange>(ranges);
  std::ranges::fill(ranges, GradientRange());
  for (size_t i = 0; i < all.size(); ++i) ranges[i % ranges.size()].merge(all[i]);
}

[[noreturn]] void refuse(const Context& context, const RowShare& share, const GradientPair* plane) {
  const int64_t local = context.arrays().find_outside(
      reinterpret_cast<const float*>(plane), 2 * share.rows(), {-kLargestFloat, kLargestFloat});
  const int64_t first =
      context.group.min_of(local < 0 ? INT64_MAX : 2 * share.global_row(local / 2) + local % 2);
  throw InputError("the ", first % 2 == 0 ? "gradient" : "hessian", " of row ", first / 2,
                   " is not finite: check its label, weight and base margin, and the objective");
}

// The power of two that puts magnitudes up to `largest` within 2^bits.
int exponent_for(int32_t largest, int bits) {
  return largest == 0 ? 0 : bits - 1 - std::ilogb(bits_as<float>(largest));
}

FixedScale scale_for(const GradientRange& range, int bits) {
  const int gradient = exponent_for(range.largest_gradient, bits);
  const int hessian = exponent_for(range.largest_hessian, bits);
  return {power_of_two(-gradient), power_of_two(-hessian), power_of_two(gradient),
          power_of_two(hessian)};
}

// Narrow numbers will not do if a typical gradient, by geometric mean, would keep fewer than six
// bits; or if some hessian would keep fewer than four, and a node is allowed to be light enough for
// such roundings to show in its weight.
bool needs_wide(const GradientRange& range, const SplitRules& rules) {
  const int64_t lowest_typical = (range.largest_gradient >> 23) - (kNarrowBits - 6);
  if (range.gradient_exponents < lowest_typical * range.nonzero_gradients) return true;
  if (range.largest_hessian == 0) return false;
  const double unit = scale_for(range, kNarrowBits).hessian_unit;
  const double lightest_node = rules.regularisation.lambda + rules.min_child_weight;
  return bits_as<float>(range.smallest_hessian + 1) < 0x1p4 * unit && lightest_node < 0x1p16 * unit;
}

int bits_of(int64_t rows) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(rows))); }

int wide_bits_for(int64_t rows) { return lesser(kWideBits, 62 - bits_of(rows)); }

bool is_finite(const GradientRange& range) {
  return greater(range.largest_gradient, range.largest_hessian) < kInfinityBits;
}

}  // namespace

FixedScale choose_wide_scale(const Context& context, const GradientPair* plane, int64_t rows) {
  struct Share {
    GradientRange range;
    int64_t rows;
  };
  const Share mine{context.arrays().measure(plane, rows), rows};
  Share all{};
  for (const Share& share : context.group.gather<Share>({&mine, 1})) {
    all.range.merge(share.range);
    all.rows += share.rows;
  }
  if (!is_finite(all.range)) throw InputError("a gradient or hessian is NaN or infinite");
  return scale_for(all.range, wide_bits_for(all.rows));
}

TreeScale choose_scale(const Context& context, const SplitRules& rules, const RowShare& share,
                       const GradientPair* gradients, std::vector<GradientRange> ranges) {
  merge_over_group(context.group, ranges);
  // With few rows precision costs no time. With very many, narrow sums could pass 2^51, which the
  // kernels do not allow for.
  TreeScale scale{
      {}, share.global_rows() < kFewRows || kNarrowBits + bits_of(share.global_rows()) > 50};
  for (int64_t plane = 0; plane < std::ssize(ranges); ++plane) {
    const GradientRange& range = ranges[plane];
    if (!is_finite(range)) refuse(context, share, gradients + plane * share.rows());
    scale.wide = scale.wide || needs_wide(range, rules);
  }
  const int bits = scale.wide ? wide_bits_for(share.global_rows()) : kNarrowBits;
  for (const GradientRange& range : ranges) scale.planes.push_back(scale_for(range, bits));
  return scale;
}

}  // namespace hornbeam
