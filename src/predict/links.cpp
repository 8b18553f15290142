#include "predict/links.h"

#include "compute/array_kernel.h"

namespace hornbeam {

int32_t apply_link(Arrays& arrays, Link link, ClassPlanes margins, float* out) {
  const auto [values, rows, outputs] = margins;
  const int64_t count = rows * outputs;
  if (link == Link::kLogit) {
    arrays.run(ApplySigmoid{values, out}, count);
  } else if (link == Link::kLog) {
    arrays.run(ApplyExp{values, out}, count);
  } else if (link == Link::kLog1p) {
    arrays.run(ApplyExpm1{values, out}, count);
  } else if (link == Link::kSign) {
    arrays.run(ApplyStep{values, out}, count);
  } else if (link == Link::kSoftmax) {
    arrays.run(ApplySoftmax{margins, out}, rows);
  } else if (link == Link::kArgmax) {
    arrays.run(PickClass{margins, out}, rows);
    return 1;
  } else if (out != values) {
    arrays.memory().copy(out, values, count * sizeof(float));
  }
  if (link == Link::kSorted && outputs > 1) arrays.run(SortWithinRows{out, rows, outputs}, rows);
  for (int32_t output = 1; link == Link::kStacked && output < outputs; ++output) {
    arrays.run(StackExpectile{out + (output - 1) * rows, out + output * rows}, rows);
  }
  return outputs;
}

int32_t to_probabilities(Arrays& arrays, const ObjectiveTraits& traits, ClassPlanes margins,
                         float* out) {
  const Link link = traits.probability_link();
  if (margins.classes > 1 || link == Link::kSoftmax) return apply_link(arrays, link, margins, out);
  float* yes = out + margins.rows;
  apply_link(arrays, link, margins, yes);
  arrays.run(FillFloats{out, 1}, margins.rows);
  arrays.run(AddScaled{yes, out, -1}, margins.rows);
  return 2;
}

int32_t to_classes(Arrays& arrays, const ObjectiveTraits& traits, ClassPlanes margins, float* out) {
  const Link link = traits.probability_link();
  const ClassPlanes probabilities{out, margins.rows, apply_link(arrays, link, margins, out)};
  if (link == Link::kSoftmax) return apply_link(arrays, Link::kArgmax, probabilities, out);
  arrays.run(AddConstant{out, -0.5F}, margins.rows * margins.classes);
  return apply_link(arrays, Link::kSign, probabilities, out);
}

}  // namespace hornbeam
