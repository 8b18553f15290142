#pragma once

#include "backend/cpu/growing/fixed_gradients.h"
#include "backend/cpu/simd.h"

namespace hornbeam::cpu {

// accumulate_column's work on one plane, where the results may go elsewhere than their sources.
struct Accumulation {
  const GradientSum* fresh;
  GradientSum* built;
  const GradientSum* parent;  // this and `derived` are null if there is no sibling to derive
  GradientSum* derived;
  int32_t cells;
};

void accumulate_column(Simd simd, const Accumulation& column);

// For several columns in a row. `continues` is 0 at each code 0, and has all bits set elsewhere.
void accumulate_columns(const Accumulation& columns, const int8_t* continues);

}  // namespace hornbeam::cpu
