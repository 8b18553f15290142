#pragma once

#include "backend/cuda/resident.cuh"
#include "compute/backend.h"

// The parts of the CUDA back end, as Backend describes them. Each has a source file of its own.
namespace hornbeam::cuda {

std::unique_ptr<ValueSample> make_sample(Gpu& gpu, const SamplePlan& plan);
std::unique_ptr<Binner> make_binner(Gpu& gpu, std::shared_ptr<const Binning> binning);
std::unique_ptr<TreeBuilder> make_tree_builder(Gpu& gpu, const BinnedMatrix& matrix);
void predict(Gpu& gpu, const ForestPass& pass, const Batch& batch);
void predict(Gpu& gpu, const ForestPass& pass, const ResidentBinning& binning,
             const PageView& page);

}  // namespace hornbeam::cuda
