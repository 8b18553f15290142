#include "backend/cpu/predict/sliced_pass.h"

#include <algorithm>
#include <array>

#include "backend/cpu/predict/slices.h"
#include "backend/cpu/predict/walk.h"

namespace hornbeam::cpu::scoring {
namespace {

// Consecutive trees that add to the same outputs are evaluated together, and then added together.
constexpr int32_t kMostTogether = 16;

// Sends the rows in `here` from a place of the heap down kLevels levels. turns[n] takes in those
// that go right with n levels to go after that.
template <int kLevels, class Words>
void turn(const uint16_t* slice_of, size_t at, const Words* slices, const Words& here,
          Words* turns) {
  const Words right = here & slices[slice_of[at]];
  turns[kLevels - 1] |= right;
  if constexpr (kLevels > 1) {
    turn<kLevels - 1>(slice_of, 2 * at, slices, static_cast<Words>(here ^ right), turns);
    turn<kLevels - 1>(slice_of, 2 * at + 1, slices, right, turns);
  }
}

// Writes eight vectors of paths, each lane of which holds four: see path_offset.
template <class Words>
void find_paths(const uint16_t* slice_of, int32_t levels, const Words* slices, Words* paths) {
  constexpr int32_t kUpperLevels = kMostLevels - kFewestLevels;
  Words turns[kMostLevels] = {};
  Words reached[2 << kUpperLevels];
  reached[1] = ~Words{};
  size_t first = 1;
#pragma GCC unroll 4
  for (int32_t level = kMostLevels - 1; level >= kFewestLevels; --level) {
    if (level >= levels) continue;
    for (size_t at = first; at < 2 * first; ++at) {
      const Words right = reached[at] & slices[slice_of[at]];
      turns[level] |= right;
      reached[2 * at] = reached[at] ^ right;
      reached[2 * at + 1] = right;
    }
    first *= 2;
  }
  for (size_t at = first; at < 2 * first; ++at) {
    turn<kFewestLevels>(slice_of, at, slices, reached[at], turns);
  }
  transpose_bits<kMostLevels>(turns);
  for (int32_t i = 0; i < kMostLevels; ++i) paths[i] = turns[i];
}

// For each byte, a mask for each of its bits.
constexpr auto kMasksOfBits = [] {
  std::array<std::array<uint32_t, kMostLevels>, 1 << kMostLevels> masks{};
  for (uint32_t byte = 0; byte < masks.size(); ++byte) {
    for (int32_t bit = 0; bit < kMostLevels; ++bit) masks[byte][bit] = -((byte >> bit) & 1);
  }
  return masks;
}();

// As find_paths, for a listed tree whose leaves' numbers have at most kBits bits.
template <int kBits, class Words>
void find_listed_paths(const uint16_t* slice_of, std::span<const ListedSplit> splits,
                       const Words* slices, Words* paths) {
  Words bits[kMostLevels] = {};
  Words reached[2 << kBits];
  reached[0] = ~Words{};
  for (const ListedSplit& split : splits) {
    const Words here = reached[split.node];
    const Words right = here & slices[*slice_of++];
    const auto& masks = kMasksOfBits[split.changed_bits];
    Words* const children = reached + split.left;
    children[0] = here ^ right;
    children[1] = right;
#pragma GCC unroll 8
    for (int32_t bit = 0; bit < kBits; ++bit) bits[bit] ^= right & masks[bit];
  }
  transpose_bits<kMostLevels>(bits);
  for (int32_t i = 0; i < kMostLevels; ++i) paths[i] = bits[i];
}

// Where, in bytes, the path of a vector's first row is. Those of its other rows are 4 bytes apart.
constexpr int32_t path_offset(int32_t vector, int32_t lanes) {
  return vector % 8 * 4 * lanes + vector / 8;
}

template <Simd kLevel>
void add_values(const SlicedForest& sliced, std::span<const SlicedTree> trees,
                const uint32_t* paths, int32_t rows, float* sums) {
  constexpr int32_t kLanes = lanes_of(kLevel);
  std::array<const float*, kMostTogether> tables{};
  for (size_t i = 0; i < trees.size(); ++i) tables[i] = &sliced.values[trees[i].first];
  for (int32_t vector = 0; vector * kLanes < rows; ++vector, sums += kLanes) {
    const auto* path = reinterpret_cast<const uint8_t*>(paths) + path_offset(vector, kLanes);
    std::array<float, kLanes> some;  // NOLINT(*-member-init)
    for (int32_t lane = 0; lane < kLanes; ++lane) some[lane] = sums[lane];
    for (const float* table : std::span(tables).first(trees.size())) {
      for (int32_t lane = 0; lane < kLanes; ++lane) some[lane] += table[path[4 * lane]];
      path += tile_rows(kLevel);
    }
    for (int32_t lane = 0; lane < kLanes; ++lane) sums[lane] = some[lane];
  }
}

#ifdef HB_X86
template <>
void add_values<Simd::kAvx512>(const SlicedForest& sliced, std::span<const SlicedTree> trees,
                               const uint32_t* paths, int32_t /*rows*/, float* sums) {
  const auto* path = reinterpret_cast<const WideWords*>(paths);
  auto* vectors = reinterpret_cast<WideFloats*>(sums);
  for (const SlicedTree& tree : trees) {
    const float* table = &sliced.values[tree.first];
    with_table_bits(tree.levels, [&](auto bits) {
      for (int32_t vector = 0; vector < 8; ++vector, ++path) {
        WideWords values[4];
#pragma GCC unroll 4
        for (int32_t byte = 0; byte < 4; ++byte) {
          look_up<bits>(table, *path >> (8 * byte), values[byte]);
        }
        for (int32_t byte = 0; byte < 4; ++byte) {
          vectors[8 * byte + vector] += reinterpret_cast<WideFloats>(values[byte]);
        }
      }
    });
  }
}
#endif

void find_all_paths(Simd simd, const SlicedForest& sliced, std::span<const SlicedTree> trees,
                    const uint32_t* slices, uint32_t* paths) {
  with_simd(simd, [&](auto level) {
    using Words = typename Vectors<level>::Words;
    auto* next = reinterpret_cast<Words*>(paths);
    for (const SlicedTree& tree : trees) {
      const uint16_t* slice_of = &sliced.slice_of[tree.first];
      const auto* words = reinterpret_cast<const Words*>(slices);
      if (tree.listed_splits == 0) {
        find_paths(slice_of, tree.levels, words, next);
      } else {
        const auto splits = std::span(sliced.listed).subspan(tree.first, tree.listed_splits);
        with_table_bits(tree.levels,
                        [&](auto bits) { find_listed_paths<bits>(slice_of, splits, words, next); });
      }
      next += kMostLevels;
    }
  });
}

// Takes rows from where the sliced levels left them to their leaves.
void walk_on(const ForestView& forest, const PackedTree& tree, const Tile& tile,
             bool has_categories, int32_t* leaves) {
  const PackedNode* root = forest.nodes + tree.first_node;
  std::array<const PackedNode*, kMostWalks> at;  // NOLINT(*-member-init)
  for (int32_t row = 0; row < tile.rows(); ++row) at[row] = root + leaves[row];
  const float* values = tile.column(0);
  const int64_t stride = tile.column(1) - values;
  const auto walk = [&](const auto& goes_right) {
    const int32_t steps = tree.depth - kMostLevels;
    if (steps <= 2) return step_together(at.data(), tile.rows(), steps, goes_right);
    finish_walks(at.data(), tile.rows(), goes_right);
  };
  if (has_categories) {
    walk([=, words = forest.category_words](const PackedNode& node, int32_t row) {
      return goes_right_unbranched(node, values[node.column * stride + row], words);
    });
  } else {
    walk([=](const PackedNode& node, int32_t row) {
      return node.goes_right_of_threshold(values[node.column * stride + row]);
    });
  }
  for (int32_t row = 0; row < tile.rows(); ++row)
    leaves[row] = static_cast<int32_t>(at[row] - root);
}

static_assert(tile_rows(Simd::kAvx512) <= kMostWalks);

}  // namespace

SlicedPass::SlicedPass(Simd simd, const ForestPass& pass, const SlicedForest& sliced,
                       const TileSource& source)
    : simd_(simd),
      pass_(pass),
      forest_(pass.view()),
      sliced_(sliced),
      tile_(source, tile_rows(simd), sliced.reads_values),
      slices_(int64_t{sliced.most_slices} * lanes_of(simd)),
      paths_(kMostTogether * tile_rows(simd) / 4),
      leaves_(int64_t{kMostTogether} * tile_rows(simd)),
      sums_(tile_rows(simd)) {
  std::fill_n(sums_.data(), tile_rows(simd), 0.0F);
}

void SlicedPass::run(int64_t first_row, int32_t rows) {
  tile_.load(first_row, rows);
  for (const Stage& stage : sliced_.stages) {
    slice_tests(simd_, stage, tile_, slices_.data());
    for (std::span<const SlicedTree> rest = stage.trees; !rest.empty();) {
      const std::span<const SlicedTree> trees = rest.first(count_together(rest));
      rest = rest.subspan(trees.size());
      find_all_paths(simd_, sliced_, trees, slices_.data(), paths_.data());
      if (has_table(trees.front())) {
        add_from_tables(trees);
      } else {
        record_from_leaves(trees);
      }
    }
  }
}

bool SlicedPass::has_table(const SlicedTree& tree) const {
  const PackedTree& packed = forest_.trees[tree.index];
  return pass_.result == ForestPass::Result::kAddValues && packed.width == 1 && tree.reaches_leaves;
}

size_t SlicedPass::count_together(std::span<const SlicedTree> trees) const {
  const auto kind_of = [&](const SlicedTree& tree) {
    const PackedTree& packed = forest_.trees[tree.index];
    return std::tuple(packed.output, packed.width, has_table(tree));
  };
  const size_t most = lesser<size_t>(trees.size(), kMostTogether);
  size_t count = 1;
  while (count < most && kind_of(trees[count]) == kind_of(trees[0])) ++count;
  return count;
}

void SlicedPass::add_from_tables(std::span<const SlicedTree> trees) {
  const int32_t output = forest_.trees[trees.front().index].output;
  float* out = pass_.out + output * pass_.plane_stride + tile_.first_row();
  std::copy_n(out, tile_.rows(), sums_.data());
  with_simd(simd_, [&](auto level) {
    add_values<level>(sliced_, trees, paths_.data(), tile_.rows(), sums_.data());
  });
  std::copy_n(sums_.data(), tile_.rows(), out);
}

void SlicedPass::record_from_leaves(std::span<const SlicedTree> trees) {
  const int32_t lanes = lanes_of(simd_);
  const int32_t stride = tile_rows(simd_);
  std::array<int32_t, kMostTogether> indices{};
  for (size_t i = 0; i < trees.size(); ++i) {
    indices[i] = trees[i].index;
    const auto* paths = reinterpret_cast<const uint8_t*>(paths_.data()) + i * stride;
    const uint16_t* ends = &sliced_.ends[trees[i].first];
    int32_t* leaves = leaves_.data() + i * stride;
    for (int32_t vector = 0; vector * lanes < tile_.rows(); ++vector) {
      const uint8_t* path = paths + path_offset(vector, lanes);
      int32_t* leaf = leaves + int64_t{vector} * lanes;
      for (int32_t lane = 0; lane < lanes; lane += 4, path += 16) {
        for (int32_t k = 0; k < 4; ++k) leaf[lane + k] = ends[path[4 * k]];
      }
    }
    const PackedTree& tree = forest_.trees[indices[i]];
    if (!trees[i].reaches_leaves) {
      walk_on(forest_, tree, tile_, pass_.forest->has_categories(), leaves);
    }
  }
  record_leaves(pass_, {indices.data(), trees.size()}, leaves_.data(), stride, tile_.first_row(),
                tile_.rows());
}

}  // namespace hornbeam::cpu::scoring
