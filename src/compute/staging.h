#pragma once

#include <functional>
#include <utility>

#include "data/table.h"

namespace hornbeam {

// The positions of a sparse batch's first entry and of the one after its last.
std::pair<int64_t, int64_t> entry_span(const Batch& batch);

// The batch if it lies in `memory`, otherwise a copy there of the bytes that it views.
Batch batch_on(Memory& memory, const Batch& batch);

// Calls visit(part, its first row in the batch) for parts that lie in `memory`: the batch itself,
// or parts of a bounded size if it must be copied or a Budget is paging.
void for_each_part_on(Memory& memory, const Batch& batch,
                      const std::function<void(const Batch&, int64_t)>& visit);

}  // namespace hornbeam
