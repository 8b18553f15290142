#pragma once

#include <variant>

#include "compute/calendar_kernel.h"
#include "compute/column_split_kernels.h"
#include "compute/combination_kernel.h"
#include "compute/explain/share_credit.h"
#include "compute/linear_kernels.h"
#include "compute/statistic_look_up.h"
#include "data/field_kernels.h"
#include "math/basic_kernels.h"
#include "math/boosting_kernels.h"
#include "math/kernel_list.h"
#include "math/losses/declarations.h"
#include "math/sampling_kernels.h"

namespace hornbeam {

template <class... Lists>
struct AnyKernelOf {
  template <class Functor>
  AnyKernelOf(const Functor& functor) : functor(functor) {}  // NOLINT(google-explicit-constructor)

  typename JoinKernels<Lists...>::template As<std::variant> functor;
};

using ModelKernels = KernelList<LookUpStatistics, FillCalendarParts, FillCombinations, ShareCredit>;

// Any of the functors that Arrays::run accepts. Each back end compiles all of them.
struct ArrayKernel : AnyKernelOf<BasicKernels, FieldKernels, SamplingKernels, BoostingKernels,
                                 LossKernels, ModelKernels, LinearKernels, ColumnSplitKernels> {
  using AnyKernelOf::AnyKernelOf;
};

// The same for Arrays::sum.
struct TermKernel : AnyKernelOf<BasicTerms, BoostingTerms, LossTerms, LinearTerms> {
  using AnyKernelOf::AnyKernelOf;
};

}  // namespace hornbeam
