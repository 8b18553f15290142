#include "tuning/model_kinds.h"

#include "base/random.h"

namespace hornbeam {

Params params_of_kind(ModelKind kind, Params plain) {
  const int32_t depth = plain.max_depth;
  const int32_t draws = plain.random_thresholds;
  switch (kind) {
    case ModelKind::kPlain:
      return plain;
    case ModelKind::kLinear:
      plain.max_depth = depth > 6 ? 6 : lesser(depth, 3);
      plain.random_thresholds = lesser(draws, 2);
      break;
    case ModelKind::kCombined:
      plain.max_depth = depth > 6 ? depth - 2 : lesser(depth, 5);
      plain.random_thresholds = lesser(draws, 2);
      plain.colsample_bynode = 0.3F;
      break;
    case ModelKind::kSymmetric:
      plain.grow_policy = "symmetric";
      plain.max_depth = depth > 6 ? 7 : depth == 6 ? 5 : 4;
      plain.max_bin = 64;
      plain.random_thresholds = 4;
      plain.colsample_bytree = 1;
      plain.colsample_bynode = 0.6F;
      plain.cat_smooth = plain.cat_l2 = plain.min_cat_weight = 0;
      break;
  }
  plain.seed = RandomKey(plain.seed, Draw::kModelSeeds).child(-static_cast<int>(kind)).bits();
  return plain;
}

}  // namespace hornbeam
