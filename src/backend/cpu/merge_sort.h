#pragma once

#include "base/threads.h"

namespace hornbeam::cpu {

// Sorts as radix_sort does, but reads and writes the arrays only in order and a long piece at a
// time, so they need not be resident. It keeps at most `resident_bytes` of them in memory.
void merge_sort(const Threads& threads, uint64_t* keys, uint32_t* values, int64_t count,
                uint64_t sorted_bits, int64_t resident_bytes);

}  // namespace hornbeam::cpu
