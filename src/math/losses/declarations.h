#pragma once

#include "math/losses/cox.h"
#include "math/losses/curves.h"
#include "math/losses/failure_time.h"
#include "math/losses/lambdarank.h"
#include "math/losses/normal.h"
#include "math/losses/ordered_outputs.h"
#include "math/losses/pointwise.h"
#include "math/losses/pointwise_metrics.h"
#include "math/losses/queries.h"
#include "math/losses/robust.h"
#include "math/losses/softmax.h"
#include "math/losses/sorted.h"

namespace hornbeam {

// Listing a loss here makes its objectives known everywhere, on both devices.
using PointwiseLosses = KernelList<SquaredLoss, SquaredLogLoss, SquaredLog1pLoss, LogisticLoss,
                                   HingeLoss, PoissonLoss, GammaLoss, TweedieLoss>;

// These need more than one margin and one label, and have classes of their own in train/objectives.
inline constexpr ObjectiveTraits kOtherObjectives[] = {
    kAbsoluteError, kPseudoHuber, kQuantile,     kExpectile, kNormal, kSoftprob,
    kSoftmax,       kRankNdcg,    kRankPairwise, kRankMap,   kCox,    kAft};

// The array kernels and the term kernels of all objectives and metrics.
using LossKernels =
    JoinKernels<PointwiseLosses::As<GradientKernelsOf>, PointwiseKernels, RobustKernels,
                NormalKernels, SoftmaxKernels, OrderedOutputKernels, SortedKernels, CurveKernels,
                CoxKernels, FailureTimeKernels, QueryKernels, LambdaRankKernels>;
using LossTerms = JoinKernels<PointwiseTerms, RobustTerms, NormalTerms, PointwiseMetricTerms,
                              CurveTerms, CoxTerms, FailureTimeTerms, QueryTerms, LambdaRankTerms>;

}  // namespace hornbeam
