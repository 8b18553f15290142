#include "backend/cpu/growing/running_sums.h"

#include <cstring>

namespace hornbeam::cpu {
namespace {

using TwoCells = int64_t __attribute__((vector_size(32)));
using FourCells = int64_t __attribute__((vector_size(64)));

// Stored histograms outgrow a core's caches. The next column's cells arrive during this one's
// search.
void fetch_ahead(const Accumulation& cells, int32_t cell) {
  constexpr int32_t kAhead = 256;
  if (cells.parent == nullptr) return;
  __builtin_prefetch(cells.parent + cell + kAhead, 0, 2);
  __builtin_prefetch(cells.built + cell + kAhead, 0, 2);
}

template <class Vector>
void store_running(const Accumulation& cells, int32_t cell, const Vector& running) {
  std::memcpy(cells.built + cell, &running, sizeof running);
  if (cells.parent == nullptr) return;
  Vector sibling;
  std::memcpy(&sibling, cells.parent + cell, sizeof sibling);
  sibling -= running;
  std::memcpy(cells.derived + cell, &sibling, sizeof sibling);
}

CellVector fresh_cell(const Accumulation& cells, int32_t cell) {
  return *reinterpret_cast<const CellVector*>(cells.fresh + cell);
}

}  // namespace

void accumulate_column(Simd simd, const Accumulation& column) {
  with_simd(simd, [&column](auto level) {
    const Accumulation cells = column;
    CellVector running{};
    int32_t cell = 0;
    if constexpr (level == Simd::kAvx512) {
      FourCells before{};
      FourCells counted{0, 0, -1, -1, -1, -1, -1, -1};
      for (; cell + 4 <= cells.cells; cell += 4) {
        FourCells own;
        std::memcpy(&own, cells.fresh + cell, sizeof own);
        own &= counted;
        counted = ~FourCells{};
        own += __builtin_shufflevector(FourCells{}, own, 6, 7, 8, 9, 10, 11, 12, 13);
        own += __builtin_shufflevector(FourCells{}, own, 4, 5, 6, 7, 8, 9, 10, 11);
        fetch_ahead(cells, cell);
        store_running(cells, cell, before + own);
        before += __builtin_shufflevector(own, own, 6, 7, 6, 7, 6, 7, 6, 7);
      }
      running = CellVector{before[0], before[1]};
    } else if constexpr (level == Simd::kAvx2) {
      TwoCells before{};
      TwoCells counted{0, 0, -1, -1};
      for (; cell + 2 <= cells.cells; cell += 2) {
        TwoCells own;
        std::memcpy(&own, cells.fresh + cell, sizeof own);
        own &= counted;
        counted = ~TwoCells{};
        const TwoCells swapped = __builtin_shufflevector(own, own, 2, 3, 0, 1);
        const TwoCells both = own + swapped;
        fetch_ahead(cells, cell);
        store_running(cells, cell, before + __builtin_shufflevector(own, both, 0, 1, 6, 7));
        before += both;
      }
      running = CellVector{before[0], before[1]};
    }
    for (; cell < cells.cells; ++cell) {
      if (cell > 0) running += fresh_cell(cells, cell);
      store_running(cells, cell, running);
    }
  });
}

void accumulate_columns(const Accumulation& columns, const int8_t* continues) {
  const Accumulation cells = columns;
  CellVector running{};
  for (int32_t cell = 0; cell < cells.cells; ++cell) {
    running = (running + fresh_cell(cells, cell)) & int64_t{continues[cell]};
    store_running(cells, cell, running);
  }
}

}  // namespace hornbeam::cpu
