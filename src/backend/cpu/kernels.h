#pragma once

#include "backend/cpu/machine.h"
#include "compute/backend.h"

// The parts of the CPU back end, as Backend describes them. Each has a source file of its own.
namespace hornbeam::cpu {

std::unique_ptr<ValueSample> make_sample(const Machine& machine, const SamplePlan& plan);
std::unique_ptr<Binner> make_binner(const Machine& machine, std::shared_ptr<const Binning> binning);
std::unique_ptr<TreeBuilder> make_tree_builder(const Machine& machine, const BinnedMatrix& matrix);
void predict(const Machine& machine, const ForestPass& pass, const Batch& batch);
void predict(const Machine& machine, const ForestPass& pass, const Binning& binning,
             const Page& page);

}  // namespace hornbeam::cpu
