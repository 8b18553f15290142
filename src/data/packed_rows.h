#pragma once

#include <optional>

#include "base/memory.h"
#include "base/threads.h"

// Dense values of which many are missing, kept as sparse rows. All of it is on the host.
namespace hornbeam {

// Sparse rows of any length are small, so this is what bounds the size of one when it is unpacked.
constexpr int32_t kMostPackedColumns = 1 << 20;

struct PackedRows {
  Buffer<int64_t> row_starts;
  Buffer<int32_t> columns;
  Buffer<float> values;
};

// Absent unless that is smaller than the planes, which hold NaN where a value is missing.
std::optional<PackedRows> pack_rows(const Threads& threads, const float* planes, int64_t rows,
                                    int32_t columns);

// The planes of `rows` rows from `first` on. Throws an InputError for an entry that is out of
// place.
Buffer<float> unpack_rows(const Threads& threads, const PackedRows& packed, int64_t first,
                          int64_t rows, int32_t columns);

}  // namespace hornbeam
