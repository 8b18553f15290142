#pragma once

#include <functional>

#include "data/table.h"

namespace hornbeam {

using BatchStep = std::function<Batch(Batch)>;

// A batch of `rows` rows that `step` makes from `source` whenever a pass reaches it. The source may
// lie in memory or in a file.
Batch deferred_batch(Batch source, int64_t rows, bool is_sparse, BatchStep step);

// The result of a step that keeps the rows and the layout: at once, unless the source is deferred.
Batch stepped_batch(Batch source, BatchStep step);

}  // namespace hornbeam
