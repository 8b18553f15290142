#pragma once

#include <optional>

#include "fit/labels.h"

namespace hornbeam {

// A few labels that lie so far beyond all others, as a typing mistake or a filler does, that they
// would decide both the trees and when to stop.
struct Outliers {
  std::vector<int64_t> rows;  // ascending
  Labels clipped;             // all labels, with these at the ends of the others' range
};

// Absent if there are none. A long tail has none: it thins out with no wide gap.
std::optional<Outliers> find_outliers(const Labels& labels);

}  // namespace hornbeam
