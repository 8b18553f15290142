#include "predict/column_walker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/caller.h"
#include "compute/array_kernel.h"
#include "compute/context.h"

namespace hornbeam {
namespace {

// How much goes down the trees together. More takes fewer round trips.
struct WalkSize {
  int64_t rows;
  int64_t trees;
};

int64_t shape_of_trees(const ForestPass& pass) {
  RandomKey shape;
  for (const int32_t column : pass.forest->used_columns()) shape = shape.child(column);
  for (const PackedTree& tree : pass.forest->trees(pass.first_tree, pass.end_tree)) {
    shape = shape.child(tree.nodes).child(tree.depth);
  }
  return shape.bits();
}

// Collective.
WalkSize agree_on_walk(Communicator& group, const Memory& memory, const ForestPass& pass,
                       int64_t rows, int64_t own_columns) {
  int64_t bytes = int64_t{64} << 20;  // for the values, and as many for the positions
  if (const Budget* budget = Budget::current()) bytes = lesser(bytes, budget->share(memory) / 8);
  const int64_t shape = shape_of_trees(pass);
  std::array<int64_t, 4> largest{-bytes, own_columns, shape, -shape};
  group.max(largest);
  if (largest[2] != -largest[3]) {
    throw InputError("with data split by column, all workers must predict with the same trees");
  }
  const int64_t values = -largest[0] / int64_t{sizeof(float)};
  const int64_t length = clamped<int64_t>(values / greater<int64_t>(largest[1], 1), 1, rows);
  return {length, clamped<int64_t>(values / length, 1, pass.end_tree - pass.first_tree)};
}

}  // namespace

ColumnWalker::ColumnWalker(Communicator& group, std::unique_ptr<ExplainKernels> kernels,
                           int32_t first_column, int32_t columns)
    : group_(group), kernels_(std::move(kernels)), first_column_(first_column), columns_(columns) {}

void ColumnWalker::run(ForestPass pass, Rows rows) const {
  const MatchedRows matched{rows, {.known_width = columns_, .given_width = columns_}};
  pass.plane_stride = matched.count();
  if (matched.count() == 0) return;
  std::vector<int32_t> own;
  std::vector<int32_t> own_index;
  for (const int32_t column : pass.forest->used_columns()) {
    const bool is_own = column >= first_column_ && column - first_column_ < columns_;
    own_index.push_back(is_own ? static_cast<int32_t>(own.size()) : -1);
    if (is_own) own.push_back(column - first_column_);
  }
  Memory& memory = kernels_->memory();
  Arrays& arrays = kernels_->arrays();
  const WalkSize size = agree_on_walk(group_, memory, pass, matched.count(), std::ssize(own));
  constexpr int64_t kWordBits = 64;
  const auto padded = [](int64_t count) { return ceil_div(count, kWordBits) * kWordBits; };
  const auto index = Buffer<int32_t>::from_host(memory, own_index);
  // One column more than are read, so that the array exists.
  const Buffer<float> values(memory, padded(size.rows) * (std::ssize(own) + 1));
  const Tiled<float> tiles{values.data(), std::ssize(own), kExplainedLanes};
  const Buffer<int32_t> positions(memory, size.trees * padded(size.rows));
  const Buffer<int64_t> marks(memory, positions.size() / kWordBits);

  const auto walk_trees = [&](const ForestPass& part, int64_t count) {
    const ForestWalk walk{part.view(), count, padded(count), positions.data(),
                          reinterpret_cast<uint8_t*>(marks.data())};
    const int64_t bits = walk.forest.tree_count * walk.padded_rows;
    memory.fill_zero(positions.data(), bits * sizeof(int32_t));
    const int32_t depth =
        std::ranges::max(part.forest->trees(part.first_tree, part.end_tree), {}, &PackedTree::depth)
            .depth;
    for (int32_t level = 0; level < depth; ++level) {
      arrays.run(WalkOneLevel{walk, level == 0, index.data(), tiles}, bits / kRowsPerMarkByte);
      join_bits_over_group(group_, marks, bits / kWordBits);
    }
    arrays.run(FinishWalk{walk, part}, count);
    poll_interrupt();
  };
  const auto walk_rows = [&](int64_t first_row, int64_t count) {
    ForestPass part = pass;
    for (; part.first_tree < pass.end_tree; part.first_tree = part.end_tree) {
      part.end_tree =
          static_cast<int32_t>(lesser<int64_t>(part.first_tree + size.trees, pass.end_tree));
      const bool has_plane_each = pass.result == ForestPass::Result::kLeafNumbers;
      part.out = pass.out + first_row +
                 (has_plane_each ? (part.first_tree - pass.first_tree) * pass.plane_stride : 0);
      walk_trees(part, count);
    }
  };
  if (!own.empty())
    return RowReader(*kernels_, matched, own).for_each_run(tiles, size.rows, walk_rows);
  for (int64_t first = 0; first < matched.count(); first += size.rows) {
    walk_rows(first, lesser(size.rows, matched.count() - first));
  }
}

SchemaMatch match_whole_schema(const KnownSchema& known, const Schema& whole, MatchRules rules) {
  SchemaMatch match = match_schema(known, whole, rules);
  for (const ValueColumn& each : std::exchange(match.by_value, {})) {
    if (known->is_blank(each.column)) continue;
    throw InputError("with data split by column, ", known->describe(each.column),
                     " must be a data frame's column of categories, as in training");
  }
  return match;
}

}  // namespace hornbeam
