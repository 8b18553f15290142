#pragma once

#include <variant>

#include "data/field_kernels.h"
#include "math/basic_kernels.h"
#include "math/boosting_kernels.h"
#include "math/kernel_list.h"
#include "math/losses/kernels.h"
#include "math/sampling_kernels.h"

namespace hornbeam {

// Any of the functors that Arrays::run accepts. Each back end compiles all of them.
struct ArrayKernel {
  using Variant = JoinKernels<BasicKernels, FieldKernels, SamplingKernels, BoostingKernels,
                              LossKernels>::As<std::variant>;

  template <class Functor>
  ArrayKernel(const Functor& functor) : functor(functor) {}  // NOLINT(google-explicit-constructor)

  Variant functor;
};

}  // namespace hornbeam
