#include "backend/cpu/histogram_kernels.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hornbeam::cpu {
namespace {

constexpr int kTableStride = HistogramKernels::kTableStride;
constexpr int kLookAhead = HistogramKernels::kLookAhead;

// Rows may be read past `count`, to prefetch for.
struct RowTile {
  const uint32_t* rows;
  size_t count;
};

struct GroupRows {
  const uint8_t* codes;
  size_t stride;

  GroupRows(const PageView& page, const BinnedColumn& column)
      : codes(page.group_at(column.offset)), stride(column.stride) {}
};

// Calls add(a row's codes, its gradient) for each row, having fetched both ahead.
template <class Gradient, class Add>
void sweep(GroupRows group, const Gradient* gradients, RowTile tile, Add add) {
  for (size_t i = 0; i < tile.count; ++i) {
    const size_t ahead = tile.rows[i + kLookAhead];
    __builtin_prefetch(group.codes + ahead * group.stride);
    __builtin_prefetch(gradients + ahead);
    const size_t row = tile.rows[i];
    add(group.codes + row * group.stride, gradients[row]);
  }
}

// The first kColumns bytes of each row.
template <int kColumns>
__attribute__((noinline)) void add_leading_bytes(GroupRows group, const PackedPair* gradients,
                                                 RowTile tile, PackedPair* table) {
  sweep(group, gradients, tile, [table](const uint8_t* codes, PackedPair pair) {
#pragma GCC unroll 32
    for (size_t lane = 0; lane < kColumns; ++lane) {
      (table + lane * kTableStride)[codes[lane]].bits += pair.bits;
    }
  });
}

template <int kColumns>
__attribute__((noinline)) void add_chosen_bytes(GroupRows group, const PackedPair* gradients,
                                                RowTile tile, PackedPair* table,
                                                const BinnedColumn* columns) {
  std::array<size_t, kColumns> bytes{};
  for (size_t lane = 0; lane < kColumns; ++lane) bytes[lane] = columns[lane].byte;
  sweep(group, gradients, tile, [table, bytes](const uint8_t* codes, PackedPair pair) {
#pragma GCC unroll 32
    for (size_t lane = 0; lane < kColumns; ++lane) {
      (table + lane * kTableStride)[codes[bytes[lane]]].bits += pair.bits;
    }
  });
}

template <size_t... kIndex>
void add_bytes(const ColumnSet& set, GroupRows group, const PackedPair* gradients, RowTile tile,
               PackedPair* table, std::index_sequence<kIndex...> /*widths*/) {
  constexpr std::array kLeading{add_leading_bytes<kIndex + 1>...};
  constexpr std::array kChosen{add_chosen_bytes<kIndex + 1>...};
  const size_t last = set.columns.size() - 1;
  if (set.columns[last].byte == last) return kLeading[last](group, gradients, tile, table);
  kChosen[last](group, gradients, tile, table, set.columns.data());
}

void empty_table(Simd simd, const ColumnSet& set, PackedPair* table, bool replace,
                 GradientSum* sums) {
  with_simd(simd, [&](auto) {
    PackedPair* packed = table;
    for (const BinnedColumn& column : set.columns) {
      GradientSum* __restrict cells = sums + (column.first_cell - set.first_cell);
      const int32_t count = column.bins + 1;
      if (replace) {
        for (int32_t code = 0; code < count; ++code) cells[code] = packed[code].unpacked();
      } else {
        for (int32_t code = 0; code < count; ++code) cells[code] += packed[code].unpacked();
      }
      std::fill_n(packed, count, PackedPair{});
      packed += kTableStride;
    }
  });
}

// Both halves of a cell, added with one instruction.
using CellVector = int64_t __attribute__((vector_size(16), may_alias));

CellVector as_vector(GradientSum sum) { return CellVector{sum.gradient, sum.hessian}; }
CellVector as_vector(PackedPair pair) { return as_vector(pair.unpacked()); }

template <class Code, class Gradient>
void add_dense(const ColumnSet& set, const PageView& page, const Gradient* gradients, RowTile tile,
               CellVector* sums) {
  struct Lane {
    size_t byte;
    CellVector* cells;
  };
  std::array<Lane, kGroupBytes> lanes{};
  const size_t count = set.columns.size();
  for (size_t lane = 0; lane < count; ++lane) {
    const BinnedColumn& column = set.columns[lane];
    lanes[lane] = {column.byte, sums + (column.first_cell - set.first_cell)};
  }
  sweep({page, set.columns[0]}, gradients, tile, [&](const uint8_t* codes, Gradient gradient) {
    const CellVector term = as_vector(gradient);
#pragma GCC unroll 4
    for (size_t lane = 0; lane < count; ++lane) {
      lanes[lane].cells[*reinterpret_cast<const Code*>(codes + lanes[lane].byte)] += term;
    }
  });
}

template <class Gradient>
void add_sparse(const ColumnSet& set, PageView page, const Gradient* gradients, RowTile tile,
                CellVector* sums) {
  const size_t first_cell = set.first_cell;
  for (size_t i = 0; i < tile.count; ++i) {
    __builtin_prefetch(page.row_starts + tile.rows[i + kLookAhead]);
    __builtin_prefetch(gradients + tile.rows[i + kLookAhead]);
    const uint32_t* soon = page.cells + page.row_starts[tile.rows[lesser(i + 6, tile.count - 1)]];
    __builtin_prefetch(soon);
    __builtin_prefetch(soon + 16);
    const uint32_t row = tile.rows[i];
    const CellVector term = as_vector(gradients[row]);
    const uint32_t* end = page.cells + page.row_starts[row + 1];
    for (const uint32_t* cell = page.cells + page.row_starts[row]; cell < end; ++cell) {
      sums[*cell - first_cell] += term;
    }
  }
}

template <class Gradient>
void add_directly(const ColumnSet& set, const PageView& page, const Gradient* gradients,
                  RowTile tile, GradientSum* sums) {
  auto* cells = reinterpret_cast<CellVector*>(sums);
  if (set.storage == Storage::kSparse) return add_sparse(set, page, gradients, tile, cells);
  if (set.storage == Storage::kBytes) return add_dense<uint8_t>(set, page, gradients, tile, cells);
  add_dense<uint16_t>(set, page, gradients, tile, cells);
}

}  // namespace

std::vector<ColumnSet> column_sets(const Binning& binning, std::span<const int32_t> tree_columns) {
  const auto in_tree = [&](int32_t index) {
    return std::ranges::binary_search(tree_columns, index);
  };
  std::vector<ColumnSet> sets;
  for (const ColumnGroup& group : binning.groups) {
    ColumnSet set{group.storage, group.first_cell, group.cells};
    for (const int32_t index : binning.columns_of(group)) {
      if (in_tree(index)) set.columns.push_back(binning.columns[index]);
    }
    if (!set.columns.empty()) sets.push_back(std::move(set));
  }
  if (binning.parts_holding(tree_columns).sparse) {
    sets.push_back(
        {Storage::kSparse, binning.first_sparse_cell, binning.cells() - binning.first_sparse_cell});
  }
  return sets;
}

template <class Use>
void HistogramKernels::for_each_tile(RowRuns runs, Use use) {
  constexpr size_t kFlushRows = PackedPair::kMostTerms;
  size_t held = 0;
  for (std::span<const uint32_t> run : runs) {
    while (!run.empty()) {
      const size_t taken = lesser(run.size(), kFlushRows + kLookAhead - held);
      std::copy_n(run.begin(), taken, rows_.begin() + held);
      run = run.subspan(taken);
      held += taken;
      if (held < kFlushRows + kLookAhead) continue;
      use(kFlushRows);
      std::copy_n(rows_.begin() + kFlushRows, kLookAhead, rows_.begin());
      held = kLookAhead;
    }
  }
  if (held > kFlushRows) {
    use(kFlushRows);
    held -= kFlushRows;
    std::copy_n(rows_.begin() + kFlushRows, held, rows_.begin());
  }
  use(held);
}

void HistogramKernels::add(Simd simd, const ColumnSet& set, const PageView& page,
                           FixedGradients gradients, RowRuns runs, bool replace,
                           GradientSum* sums) {
  if (set.storage == Storage::kBytes && gradients.narrow != nullptr) {
    return for_each_tile(runs, [&](size_t count) {
      add_bytes(set, {page, set.columns[0]}, gradients.narrow, {rows_.data(), count}, table_.data(),
                std::make_index_sequence<kGroupBytes>());
      empty_table(simd, set, table_.data(), std::exchange(replace, false), sums);
    });
  }
  if (replace) std::fill_n(sums, set.cells, GradientSum{});
  for_each_tile(runs, [&](size_t count) {
    if (gradients.narrow != nullptr) {
      add_directly(set, page, gradients.narrow, {rows_.data(), count}, sums);
    } else {
      add_directly(set, page, gradients.wide, {rows_.data(), count}, sums);
    }
  });
}

}  // namespace hornbeam::cpu
