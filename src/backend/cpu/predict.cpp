// Rows go through the trees a tile at a time. A tile holds the columns that the forest reads, as
// floats, whatever the rows came from.
#include <algorithm>
#include <array>

#include "backend/cpu/column_reader.h"
#include "backend/cpu/kernels.h"
#include "compute/packed_forest.h"

namespace hornbeam::cpu {
namespace {

constexpr int64_t kTileRows = 64;
constexpr int kTogether = 8;  // independent descents hide each other's latency

struct Tile {
  float* values;  // `stride` for each used column
  int64_t stride;
  int64_t first_row;
  int64_t rows;

  float* column(int64_t position) const { return values + position * stride; }
};

template <int kRows, bool kHasCategories>
void descend(const ForestView& forest, const PackedTree& tree, const Tile& tile, int64_t first,
             int32_t* leaves) {
  constexpr int32_t kStepsBetweenChecks = 10;  // in case all rows are at leaves of a deep tree
  const PackedNode* nodes = forest.nodes + tree.first_node;
  const float* values = tile.values + first;
  std::array<int32_t, kRows> at{};
  for (int32_t depth = 1; depth <= tree.depth; ++depth) {
    for (int i = 0; i < kRows; ++i) {
      const PackedNode& node = nodes[at[i]];
      const float value = values[node.column * tile.stride + i];
      at[i] = node.left + (kHasCategories && node.categorical
                               ? node.goes_right(value, forest.category_words)
                               : node.goes_right_of_threshold(value));
    }
    if (depth % kStepsBetweenChecks == 0 &&
        std::ranges::all_of(at, [&](int32_t node) { return nodes[node].left == node; })) {
      break;
    }
  }
  std::ranges::copy(at, leaves + first);
}

template <bool kHasCategories>
void find_leaves(const ForestView& forest, const PackedTree& tree, const Tile& tile,
                 int32_t* leaves) {
  int64_t row = 0;
  for (; row + kTogether <= tile.rows; row += kTogether) {
    descend<kTogether, kHasCategories>(forest, tree, tile, row, leaves);
  }
  for (; row < tile.rows; ++row) descend<1, kHasCategories>(forest, tree, tile, row, leaves);
}

void pass_tile(const ForestPass& pass, const Tile& tile) {
  const ForestView forest = pass.forest->view(pass.first_tree, pass.end_tree);
  std::array<int32_t, kTileRows> leaves{};
  for (int32_t index = 0; index < forest.tree_count; ++index) {
    const PackedTree& tree = forest.trees[index];
    (tree.has_categories ? find_leaves<true> : find_leaves<false>)(forest, tree, tile,
                                                                   leaves.data());
    for (int64_t i = 0; i < tile.rows; ++i) {
      pass.record(forest, index, tile.first_row + i, leaves[i]);
    }
  }
}

// fill(tile) writes the present values to a tile that holds the previous one's, or is all missing.
// unfill(tile) may restore the latter.
template <class Fill, class Unfill>
void pass_rows(const Machine& machine, const ForestPass& pass, int64_t rows, const Fill& fill,
               const Unfill& unfill) {
  const int64_t stride = lesser(rows, kTileRows);
  const int64_t tiles_per_task = clamped(256 / (pass.end_tree - pass.first_tree), 1, 64);
  std::vector<std::vector<float>> tiles(rows > kTileRows ? machine.threads.count() : 1);
  machine.threads.run_ranges(
      rows, kTileRows * tiles_per_task, [&](int64_t begin, int64_t end, int worker) {
        tiles[worker].resize(pass.forest->used_columns().size() * stride, missing_value());
        for (int64_t first = begin; first < end; first += kTileRows) {
          const Tile tile{tiles[worker].data(), stride, first, lesser(kTileRows, end - first)};
          fill(tile);
          pass_tile(pass, tile);
          unfill(tile);
        }
      });
}

// Finds where a column, or a sparse column's cell, belongs in a tile.
class TilePositions {
 public:
  void add(int64_t first_key, int64_t keys, int32_t position) {
    positions_.resize(greater(std::ssize(positions_), first_key + keys), -1);
    std::fill_n(positions_.begin() + first_key, keys, position);
  }

  // Calls write(the entry's place in the tile, entry) for the entries that the forest reads.
  template <class Key, class Write>
  void scatter(const Tile& tile, const int64_t* row_starts, const Key* keys, Write write) const {
    for (int64_t i = 0; !positions_.empty() && i < tile.rows; ++i) {
      const int64_t row = tile.first_row + i;
      for (int64_t entry = row_starts[row]; entry < row_starts[row + 1]; ++entry) {
        const auto key = static_cast<size_t>(keys[entry]);
        if (key < positions_.size() && positions_[key] >= 0) {
          write(tile.column(positions_[key])[i], entry);
        }
      }
    }
  }

  template <class Key>
  void erase(const Tile& tile, const int64_t* row_starts, const Key* keys) const {
    scatter(tile, row_starts, keys, [](float& place, int64_t) { place = missing_value(); });
  }

 private:
  std::vector<int32_t> positions_;
};

void predict_sparse(const Machine& machine, const ForestPass& pass, const Batch& batch,
                    const SparseView& sparse) {
  const std::vector<int32_t>& used = pass.forest->used_columns();
  TilePositions positions;
  for (int32_t position = 0; position < std::ssize(used); ++position) {
    if (used[position] >= 0) positions.add(used[position], 1, position);
  }
  const auto fill = [&](const Tile& tile) {
    positions.scatter(tile, sparse.row_starts, sparse.columns, [&](float& place, int64_t entry) {
      place = as_feature(sparse.entries.at(entry));
    });
  };
  pass_rows(machine, pass, batch.rows, fill,
            [&](const Tile& tile) { positions.erase(tile, sparse.row_starts, sparse.columns); });
}

}  // namespace

void predict(const Machine& machine, const ForestPass& pass, const Batch& batch) {
  if (batch.sparse) return predict_sparse(machine, pass, batch, *batch.sparse);
  const std::vector<int32_t>& used = pass.forest->used_columns();
  const auto fill = [&](const Tile& tile) {
    for (int64_t position = 0; position < std::ssize(used); ++position) {
      if (used[position] < 0 || used[position] >= std::ssize(batch.columns)) continue;
      float* values = tile.column(position);
      read_column(machine.simd, batch.columns[used[position]], tile.first_row, tile.rows, values);
      for (int64_t i = 0; i < tile.rows; ++i) values[i] = as_feature(values[i]);
    }
  };
  pass_rows(machine, pass, batch.rows, fill, [](const Tile&) {});
}

void predict(const Machine& machine, const ForestPass& pass, const Binning& binning,
             const Page& page) {
  const std::vector<int32_t>& used = pass.forest->used_columns();
  const PageView view = page.view();
  TilePositions sparse;
  std::vector<std::pair<int32_t, BinnedColumn>> dense;
  for (int32_t position = 0; position < std::ssize(used); ++position) {
    if (used[position] < 0 || used[position] >= binning.schema.columns) continue;
    const BinnedColumn& column = binning.columns[used[position]];
    if (column.storage == Storage::kSparse) {
      sparse.add(column.first_cell + 1, column.bins, position);
    } else {
      dense.emplace_back(position, column);
    }
  }
  const auto fill = [&](const Tile& tile) {
    for (const auto& [position, column] : dense) {
      const float* edges = binning.edges.data() + column.first_cell;
      float* values = tile.column(position);
      for (int64_t i = 0; i < tile.rows; ++i)
        values[i] = edges[view.code(tile.first_row + i, column)];
    }
    sparse.scatter(tile, view.row_starts, view.cells,
                   [&](float& place, int64_t entry) { place = binning.edges[view.cells[entry]]; });
  };
  pass_rows(machine, pass, page.rows, fill,
            [&](const Tile& tile) { sparse.erase(tile, view.row_starts, view.cells); });
}

}  // namespace hornbeam::cpu
