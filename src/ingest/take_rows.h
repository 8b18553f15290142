#pragma once

#include <span>

#include "base/threads.h"
#include "data/page.h"

namespace hornbeam {

// The given rows, in the given order, with the same bins. They may repeat, and must all exist. The
// result lies where the matrix does, or in the host's memory, outside any budget, if that is a
// file.
BinnedMatrix take_rows(const BinnedMatrix& matrix, std::span<const int64_t> rows, int64_t page_rows,
                       const Threads& threads);

}  // namespace hornbeam
