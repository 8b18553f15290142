#pragma once

#include <vector>

#include "base/error.h"
#include "math/routing.h"
#include "model/tree.h"

namespace hornbeam {

// What a PackedNode holds as the threshold of this split. A category set is appended to `words`.
inline float packed_threshold(const Tree& tree, const TreeNode& split,
                              std::vector<uint32_t>& words) {
  // Nothing is below a NaN threshold, so every present value goes right of it.
  if (!split.categorical) return is_missing(split.threshold) ? -float_infinity() : split.threshold;
  const std::span<const int32_t> codes = tree.categories_of(split);
  const size_t position = words.size();
  const uint32_t bits = codes.empty() ? 0 : codes.back() + 1;
  words.resize(position + 1 + ceil_div(bits, 32U));
  if (words.size() > UINT32_MAX) throw InputError("the model's category sets are too large");
  words[position] = bits;
  for (const int32_t code : codes) set_bit(&words[position + 1], code);
  return bits_as<float>(static_cast<uint32_t>(position));
}

}  // namespace hornbeam
