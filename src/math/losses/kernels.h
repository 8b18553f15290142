#pragma once

#include "math/losses/cox.h"
#include "math/losses/curves.h"
#include "math/losses/failure_time.h"
#include "math/losses/lambdarank.h"
#include "math/losses/ordered_outputs.h"
#include "math/losses/pointwise.h"
#include "math/losses/pointwise_metrics.h"
#include "math/losses/queries.h"
#include "math/losses/robust.h"
#include "math/losses/softmax.h"
#include "math/losses/sorted.h"

namespace hornbeam {

// The array kernels and the term kernels of all objectives and metrics.
using LossKernels = JoinKernels<PointwiseKernels, RobustKernels, SoftmaxKernels,
                                OrderedOutputKernels, SortedKernels, CurveKernels, CoxKernels,
                                FailureTimeKernels, QueryKernels, LambdaRankKernels>;
using LossTerms = JoinKernels<PointwiseTerms, RobustTerms, PointwiseMetricTerms, CurveTerms,
                              CoxTerms, FailureTimeTerms, QueryTerms, LambdaRankTerms>;

}  // namespace hornbeam
