#pragma once

#include <algorithm>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "compute/level_search.h"
#include "compute/tree_builder.h"
#include "compute/value_sample.h"

namespace hornbeam {

// The oracle for the fast tree builders: a row and a candidate at a time, with every histogram
// built from its own rows and none derived.
class PlainTreeBuilder final : public TreeBuilder {
 public:
  explicit PlainTreeBuilder(const BinnedMatrix& matrix)
      : matrix_(matrix), page_(matrix.pages.at(0).view()) {}

  bool queues_work() const override { return false; }

  std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes) override {
    std::vector<GradientRange> ranges(planes);
    for (int64_t i = 0; i < planes * page_.rows; ++i) ranges[i / page_.rows].add(gradients[i]);
    return ranges;
  }

  void use_columns(const SplitRules& /*rules*/, std::span<const int32_t> columns,
                   std::span<const int32_t> /*searched*/) override {
    columns_.assign(columns.begin(), columns.end());
  }

  void start_tree(const TreeView& tree, const TreeStart& start) override {
    fixed_.clear();
    std::fill_n(tree.nodes.sums(0), tree.planes(), GradientSum{});
    for (int64_t i = 0; i < tree.planes() * page_.rows; ++i) {
      fixed_.push_back(tree.scales[i / page_.rows].to_fixed(start.gradients[i]));
      tree.nodes.sums(0)[i / page_.rows] += fixed_.back();
    }
    rows_.assign(1, {});
    for (int64_t row = 0; row < page_.rows; ++row) rows_[0].push_back(row);
  }

  void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) override {
    rows_.resize(node_count);
    for (int32_t number = 0; number < wave.size; ++number) {
      const Expansion& expansion = wave.expansions[number];
      open_children(tree, expansion);
      if (expansion.parent >= 0) {
        const Router router(tree, expansion.parent);
        for (const int64_t row : rows_[expansion.parent]) {
          rows_[expansion.left + (goes_right(router, row) ? 1 : 0)].push_back(row);
        }
      }
      for (int32_t side = 0; side < expansion.children(); ++side) {
        build(tree, expansion.left + side);
        if (!tree.rules.symmetric) search(tree, wave, number, side);
      }
    }
    if (tree.rules.symmetric) search_level(tree, wave);
  }

  void build_histograms() override {}
  void find_splits() override {}
  void read_pages(const PageParts& /*parts*/, const PageUse& /*use*/) override {}

  void add_leaf_values(const FinishedTree& finished, float* margins) override {
    const int64_t outputs = std::ssize(finished.leaf_values) / std::ssize(finished.nodes);
    for (int64_t row = 0; row < page_.rows; ++row) {
      int32_t at = 0;
      while (finished.nodes[at].left >= 0) {
        at = finished.nodes[at].left + (goes_right(finished.nodes[at].router, row) ? 1 : 0);
      }
      for (int64_t output = 0; output < outputs; ++output) {
        margins[output * page_.rows + row] += finished.leaf_values[at * outputs + output];
      }
    }
  }

 private:
  bool goes_right(const Router& router, int64_t row) const {
    return router.goes_right(page_.code(row, router.column));
  }

  void build(const TreeView& tree, int32_t node) const {
    for (int32_t plane = 0; plane < tree.planes(); ++plane) {
      for (const int32_t index : columns_) {
        const BinnedColumn& column = tree.binning.columns[index];
        GradientSum* cells = tree.histogram(tree.nodes[node].slot, plane) + column.first_cell;
        std::fill_n(cells, column.bins + 1, GradientSum{});
        for (const int64_t row : rows_[node])
          cells[page_.code(row, column)] += fixed_[plane * page_.rows + row];
        cells[0] = {};
        for (int32_t code = 1; code <= column.bins; ++code) cells[code] += cells[code - 1];
      }
    }
  }

  void search(const TreeView& tree, const WaveView& wave, int32_t number, int32_t side) const {
    const int32_t node = wave.expansions[number].left + side;
    const NodeSearch search(tree, node);
    Split best;
    for (const int32_t index : columns_) {
      if (!wave.samples(number, side, index) || !search.allows(index)) continue;
      const BinnedColumn& column = tree.binning.columns[index];
      if (tree.rules.ranks_categories(column)) {
        search_ranked(search, index, column, best);
      } else {
        search.try_column(index, column, best);
      }
    }
    if (!search.accepts(best)) return;
    tree.nodes[node].split = best;
    const BinnedColumn& column = tree.binning.columns[best.column];
    std::fill_n(tree.nodes.right_codes(node), tree.nodes.category_words, 0);
    for (int32_t code = 0; column.categorical && code <= column.bins; ++code) {
      if (search.sends_right(best, column, code)) set_bit(tree.nodes.right_codes(node), code);
    }
    const Router router(tree, node);
    for (int32_t plane = 0; plane < tree.planes(); ++plane) {
      GradientSum& left = tree.nodes.left_sums(node)[plane] = {};
      for (const int64_t row : rows_[node]) {
        if (!goes_right(router, row)) left += fixed_[plane * page_.rows + row];
      }
    }
  }

  void search_level(const TreeView& tree, const WaveView& wave) const {
    const LevelSearch level(tree, wave);
    if (level.is_empty()) return;
    Split best;
    for (const int32_t index : columns_) {
      if (level.may_use(index)) level.try_column(index, tree.binning.columns[index], best);
    }
    if (level.accepts(best)) level.for_each_node([&](int32_t node) { level.record(node, best); });
  }

  static void search_ranked(const NodeSearch& search, int32_t index, const BinnedColumn& column,
                            Split& best) {
    std::vector<RankedCategory> ranked;
    for (int32_t code = 1; code <= column.bins; ++code) ranked.push_back(search.rank(column, code));
    std::sort(ranked.begin(), ranked.end());
    for (const bool from_top : {false, true}) {
      for (int32_t taken = 1; taken <= search.most_taken(column); ++taken) {
        const auto sum = [&](int32_t plane) {
          return search.sum_from_end(column, plane, ranked.data(), from_top, taken);
        };
        search.try_ranked(index, column, ranked.data(), from_top, taken, sum, best);
      }
    }
  }

  BinnedMatrix matrix_;
  PageView page_;
  std::vector<int32_t> columns_;
  std::vector<GradientSum> fixed_;
  std::vector<std::vector<int64_t>> rows_;  // by node
};

// The baseline CPU back end with the plain tree builder, for a matrix of one page.
class PlainBackend final : public Backend {
 public:
  std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) override {
    return std::make_unique<PlainTreeBuilder>(matrix);
  }

  Memory& memory() const override { return cpu_->memory(); }
  Arrays& arrays() override { return cpu_->arrays(); }
  void copy_columns(const Batch& batch, float* planes, int64_t stride) override {
    cpu_->copy_columns(batch, planes, stride);
  }
  std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) override {
    return cpu_->make_sample(plan);
  }
  std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) override {
    return cpu_->make_binner(std::move(binning));
  }
  void predict(const ForestPass& pass, const Batch& batch) override { cpu_->predict(pass, batch); }
  void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) override {
    cpu_->predict(pass, matrix, page);
  }

 private:
  std::unique_ptr<Backend> cpu_ = std::make_unique<cpu::CpuBackend>(1, cpu::Simd::kBaseline);
};

}  // namespace hornbeam
