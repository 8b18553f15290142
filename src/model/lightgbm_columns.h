#pragma once

#include "model/lightgbm_model.h"
#include "model/lightgbm_text.h"

namespace hornbeam::lightgbm {

// The model's columns. Only those that were a pandas frame's categories are of type "c". LightGBM's
// other categorical columns hold integers, and go on being given as numbers.
Schema read_schema(const TextFile& file, const FrameColumns& frame);

}  // namespace hornbeam::lightgbm
