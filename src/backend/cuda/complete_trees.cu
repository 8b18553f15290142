#include <algorithm>
#include <bit>

#include "backend/cuda/complete_trees.cuh"

namespace hornbeam::cuda::scoring {
namespace {

constexpr int32_t kDeepest = 10;
constexpr int32_t kLeastChunkWords = 4096;
constexpr int64_t kFewestTrees = 16;
constexpr int64_t kLeastThreads = 256;
constexpr int64_t kMostThreads = 384;
constexpr int64_t kRowsThatPayAtOnce = 1 << 24;
constexpr uint32_t kColumnBytes = kWarp * sizeof(uint32_t);

// Adding this changes no float, not even a zero.
const uint32_t kNothing = bits_as<uint32_t>(-0.0F);

int64_t rows_that_fit(const Gpu& gpu, const CompleteView& shape) {
  return (gpu.shared_bytes_per_block() / 4 - 2 * shape.chunk_words) / shape.columns / kWarp * kWarp;
}

// A pass's trees, copied back to the host.
class HostTrees {
 public:
  HostTrees(Gpu& gpu, const ForestPass& pass)
      : trees(pass.forest->trees(pass.first_tree, pass.end_tree)),
        thresholds(pass.forest->used_columns().size()),
        nodes_(trees.back().first_node + trees.back().nodes - trees[0].first_node),
        values_(nodes_.size()) {
    gpu.copy(nodes_.data(), pass.view().nodes + trees[0].first_node,
             nodes_.size() * sizeof(PackedNode));
    gpu.copy(values_.data(), pass.view().leaf_values + trees[0].first_value,
             values_.size() * sizeof(float));
    for (const PackedNode& node : nodes_) {
      if (!node.is_leaf()) thresholds[node.column].push_back(node.threshold);
    }
    for (std::vector<float>& own : thresholds) {
      std::ranges::sort(own);
      own.erase(std::unique(own.begin(), own.end()), own.end());
    }
  }

  void write(int32_t index, std::span<uint32_t> words) const {
    words[0] = trees[index].output;
    write_from(trees[index].first_node - trees[0].first_node, 1, words);
  }

  std::span<const PackedTree> trees;
  std::vector<std::vector<float>> thresholds;  // by column

 private:
  // Below a leaf, all rows go left.
  void write_from(int64_t number, size_t at, std::span<uint32_t> words) const {
    const PackedNode& node = nodes_[number];
    if (node.is_leaf()) {
      for (; at < words.size() / 2; at *= 2) words[at] = CompleteView::kHighestRank << 16;
      words[at] = bits_as<uint32_t>(values_[number]);
      return;
    }
    const std::vector<float>& own = thresholds[node.column];
    const auto below =
        static_cast<uint32_t>(std::ranges::lower_bound(own, node.threshold) - own.begin());
    words[at] = below << 16 | node.column * kColumnBytes | (node.missing_right ? 2 : 0);
    for (int side = 0; side < 2; ++side)
      write_from(number + node.to_left + side, 2 * at + side, words);
  }

  std::vector<PackedNode> nodes_;
  std::vector<float> values_;
};

}  // namespace

std::shared_ptr<const CompleteTrees> CompleteTrees::of(Gpu& gpu, const ForestPass& pass,
                                                       int64_t rows) {
  const auto trees = pass.forest->trees(pass.first_tree, pass.end_tree);
  if (pass.result != ForestPass::Result::kAddValues || pass.forest->has_categories() ||
      std::ssize(trees) < kFewestTrees) {
    return nullptr;
  }
  CompleteView shape{.columns = static_cast<int32_t>(pass.forest->used_columns().size())};
  int64_t steps = 0;
  int64_t outputs = 0;
  for (const PackedTree& tree : trees) {
    if (tree.width != 1 || tree.depth > kDeepest) return nullptr;
    shape.depth = greater(shape.depth, tree.depth);
    outputs = greater<int64_t>(outputs, tree.output + 1);
    steps += tree.depth;
  }
  shape.chunk_words = greater(kLeastChunkWords, CompleteView::kTogether * (2 << shape.depth));
  const int64_t padded = std::ssize(trees) + outputs * (CompleteView::kTogether - 1);
  // Padding must not double the steps, nor ranking a row outweigh them.
  if (shape.depth == 0 || padded * shape.depth > 2 * steps || steps < 8 * shape.columns ||
      padded << shape.depth > 1 << 26 || rows_that_fit(gpu, shape) < kLeastThreads) {
    return nullptr;
  }
  const auto layout = std::static_pointer_cast<const CompleteTrees>(
      pass.forest->layout_of(pass.first_tree, pass.end_tree, rows >= kRowsThatPayAtOnce,
                             [&] { return uncounted([&] { return make(gpu, pass, shape); }); }));
  return layout && layout->view_.words != nullptr ? layout : nullptr;
}

// It is empty if a column has too many thresholds.
std::shared_ptr<const CompleteTrees> CompleteTrees::make(Gpu& gpu, const ForestPass& pass,
                                                         CompleteView shape) {
  const auto layout = std::make_shared<CompleteTrees>();
  const HostTrees host(gpu, pass);
  std::vector<float> thresholds;
  std::vector<int32_t> starts{0};
  for (const std::vector<float>& own : host.thresholds) {
    if (own.size() > CompleteView::kHighestRank) return layout;
    const size_t size = std::bit_ceil(own.size() + 1);
    thresholds.resize(thresholds.size() + size, missing_value());
    for (size_t rank = 1; rank <= own.size(); ++rank) {
      thresholds[starts.back() + ((size + rank) >> (std::countr_zero(rank) + 1))] = own[rank - 1];
    }
    starts.push_back(static_cast<int32_t>(thresholds.size()));
  }
  const size_t tree_words = size_t{2} << shape.depth;
  std::vector<uint32_t> words;
  int32_t output = -1;
  int place = 0;  // among the trees that are walked together
  for (const int32_t index : pass.forest->order_by_output(pass.first_tree, pass.end_tree)) {
    if (host.trees[index].output != output || ++place == CompleteView::kTogether) {
      output = host.trees[index].output;
      place = 0;
      for (int empty = 0; empty < CompleteView::kTogether; ++empty) {
        words.insert(words.end(), tree_words / 2, 0);
        words.insert(words.end(), tree_words / 2, kNothing);
      }
    }
    host.write(
        index,
        std::span(words).last((CompleteView::kTogether - place) * tree_words).first(tree_words));
  }
  shape.words = (layout->words_ = gpu.upload(words)).data();
  shape.thresholds = (layout->thresholds_ = gpu.upload(thresholds)).data();
  shape.threshold_starts = (layout->threshold_starts_ = gpu.upload(starts)).data();
  shape.word_count = static_cast<int32_t>(words.size());
  layout->view_ = shape;
  gpu.synchronize();  // another stream may be the next to read it
  return layout;
}

Grid CompleteTrees::grid_for(const Gpu& gpu, int64_t rows) const {
  const int64_t spread = ceil_div<int64_t>(rows, gpu.multiprocessors()) / kWarp * kWarp;
  const auto threads = static_cast<int>(
      clamped<int64_t>(lesser(spread, rows_that_fit(gpu, view_)), kLeastThreads, kMostThreads));
  return {static_cast<unsigned>(ceil_div<int64_t>(rows, threads)), threads,
          sizeof(uint32_t) * (2 * view_.chunk_words + threads * view_.columns)};
}

}  // namespace hornbeam::cuda::scoring
