#include "data/packed_rows.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "math/float_bits.h"

namespace hornbeam {
namespace {
constexpr int64_t kRowsPerPackingTask = 256;
}

std::optional<PackedRows> pack_rows(const Threads& threads, const float* planes, int64_t rows,
                                    int32_t columns) {
  if (columns <= 2 || columns > kMostPackedColumns) return std::nullopt;
  PackedRows packed{{host_memory(), rows + 1, Residence::kResident}};
  int64_t* starts = packed.row_starts.data();
  starts[0] = 0;
  threads.run_ranges(rows, kRowsPerPackingTask, [&](int64_t begin, int64_t end, int) {
    std::array<int32_t, kRowsPerPackingTask> counts{};
    for (int32_t column = 0; column < columns; ++column) {
      const float* values = planes + column * rows + begin;
      for (int64_t i = 0; i < end - begin; ++i) counts[i] += is_missing(values[i]) ? 0 : 1;
    }
    std::copy_n(counts.begin(), end - begin, starts + begin + 1);
  });
  std::inclusive_scan(starts, starts + rows + 1, starts);
  if (2 * (rows + 1 + starts[rows]) >= rows * columns) return std::nullopt;

  packed.columns = {host_memory(), starts[rows], Residence::kResident};
  packed.values = {host_memory(), starts[rows], Residence::kResident};
  threads.run_ranges(rows, kRowsPerPackingTask, [&](int64_t begin, int64_t end, int) {
    std::array<int64_t, kRowsPerPackingTask> next{};
    std::copy(starts + begin, starts + end, next.begin());
    for (int32_t column = 0; column < columns; ++column) {
      const float* values = planes + column * rows + begin;
      for (int64_t i = 0; i < end - begin; ++i) {
        if (is_missing(values[i])) continue;
        packed.columns.data()[next[i]] = column;
        packed.values.data()[next[i]++] = values[i];
      }
    }
  });
  return packed;
}

Buffer<float> unpack_rows(const Threads& threads, const PackedRows& packed, int64_t first,
                          int64_t rows, int32_t columns) {
  Buffer<float> planes(host_memory(), rows * columns, Residence::kResident);
  threads.run_ranges(planes.size(), 1 << 19, [&](int64_t begin, int64_t end, int) {
    std::fill(planes.data() + begin, planes.data() + end, missing_value());
  });
  const int64_t* starts = packed.row_starts.data() + first;
  threads.run_ranges(rows, kRowsPerPackingTask, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t last = starts[row + 1];
      for (int64_t entry = starts[row]; entry < last; ++entry) {
        const int32_t column =
            entry >= 0 && last <= packed.values.size() ? packed.columns.data()[entry] : -1;
        if (column < 0 || column >= columns) {
          throw InputError("row ", first + row, " of a page has an entry that is out of place");
        }
        planes.data()[column * rows + row] = packed.values.data()[entry];
      }
    }
  });
  return planes;
}

}  // namespace hornbeam
