#pragma once

#include <string_view>
#include <vector>

#include "model/model.h"

namespace hornbeam {

struct Importance {
  int32_t column;
  float score;
};

// One entry for each column that some split reads, ascending. `type` is "weight", "gain", "cover",
// "total_gain" or "total_cover". A split on a derived column counts for each of its sources as an
// equal share of a split.
std::vector<Importance> column_importances(const Model& model, std::string_view type);

}  // namespace hornbeam
