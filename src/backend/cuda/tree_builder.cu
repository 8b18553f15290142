#include "backend/cuda/histogram_builder.cuh"
#include "backend/cuda/kernels.cuh"
#include "backend/cuda/leaf_values.cuh"
#include "backend/cuda/page_window.cuh"
#include "backend/cuda/split_finder.cuh"

namespace hornbeam::cuda {
namespace {

// A row of blocks for each expansion opens its children and clears the slots that they build in.
__global__ void open_wave(const __grid_constant__ TreeView tree, WaveView wave) {
  const Expansion expansion = wave.expansions[blockIdx.y];
  if (blockIdx.x == 0 && threadIdx.x == 0) open_children(tree, expansion);
  if (expansion.parent >= 0 && !tree.nodes[expansion.parent].split.exists()) return;
  for (const int64_t cell : each_index(tree.planes() * tree.cells)) {
    tree.histogram(expansion.slot)[cell] = {};
    if (expansion.second_slot >= 0) tree.histogram(expansion.second_slot)[cell] = {};
  }
}

class GpuTreeBuilder final : public TreeBuilder {
 public:
  GpuTreeBuilder(Gpu& gpu, BinnedMatrix matrix)
      : gpu_(gpu),
        matrix_(std::move(matrix)),
        gradients_(gpu, matrix_.rows),
        histograms_(gpu),
        splits_(gpu),
        leaf_values_(gpu),
        window_(gpu) {
    for (const Page& page : matrix_.pages) partitions_.emplace_back(gpu, page);
    keep_pages_that_fit();
  }

  bool queues_work() const override { return true; }

  std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes) override {
    return gradients_.measure(gradients, planes);
  }

  void use_columns(const SplitRules& rules, std::span<const int32_t> columns) override {
    histograms_.use_columns(*matrix_.binning, columns);
    parts_ = matrix_.binning->parts_holding(columns);
    splits_.use_columns(*matrix_.binning, rules, columns);
  }

  void start_tree(const TreeView& tree, const TreeStart& start) override {
    gradients_.convert(tree, start);
    for (size_t page = 0; page < partitions_.size(); ++page) {
      const GradientPair* pairs = start.gradients + matrix_.pages[page].first_row;
      partitions_[page].reset(start.drops_rows ? pairs : nullptr, matrix_.rows, tree.planes());
    }
  }

  void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) override {
    tree_ = tree;
    wave_ = wave;
    node_count_ = node_count;
    constexpr int64_t kCellsPerThread = 4;
    gpu_.launch(open_wave,
                gpu_.grid_for(ceil_div(tree.planes() * tree.cells, kCellsPerThread), wave.size),
                tree, wave);
  }

  void build_histograms() override {
    for_each_page([&](size_t number, const PageView& page) {
      partitions_[number].divide(tree_, wave_, page, node_count_);
      histograms_.add(tree_, wave_, partitions_[number].view(page),
                      gradients_.of_page(matrix_.pages[number]));
    });
  }

  void find_splits() override { splits_.find(tree_, wave_); }

  void add_leaf_values(const FinishedTree& finished, float* margins) override {
    leaf_values_.use_tree(finished);
    for_each_page([&](size_t number, const PageView& page) {
      leaf_values_.add(page, margins + matrix_.pages[number].first_row, matrix_.rows);
    });
  }

 private:
  template <class Use>
  void for_each_page(const Use& use) {
    matrix_.for_each_page(parts_, [&](size_t number) {
      use(number, window_.show(*matrix_.binning, matrix_.pages[number], parts_));
    });
  }

  // Pages come first, and then their copies by column. Those that the GPU has no room for are
  // pinned on the host, as long as that leaves a share for the arrays that are still to come.
  void keep_pages_that_fit() {
    const Binning& binning = *matrix_.binning;
    Budget* budget = Budget::current();
    const auto fits = [&](int64_t bytes) {
      return budget == nullptr || budget->has_room(gpu_, bytes);
    };
    const PageParts all = binning.all_parts();
    for (Page& page : matrix_.pages) {
      if (!page.backing) continue;
      const bool stays = fits(page.bytes());
      if (!stays) {
        budget->require(page.bytes() + page.rows * int64_t{sizeof(GradientSum)}, gpu_);
        if (!budget->has_room(host_memory(), page.bytes() + budget->share())) continue;
      }
      page.backing->load(all);
      const auto moved = [&]<class T>(const Buffer<T>& values) {
        if (!stays) return gpu_.pinned_copy(values, *budget);
        const Buffer<T> copy(gpu_, values.size(), Residence::kResident);
        gpu_.copy(copy.data(), values.data(), values.bytes());
        return copy;
      };
      page = {page.first_row, page.rows, moved(page.dense), moved(page.row_starts),
              moved(page.cells)};
      end_step();
    }
    for (size_t number = 0; binning.wants_column_copy() && number < partitions_.size(); ++number) {
      const Page& page = matrix_.pages[number];
      if (window_.is_resident(page) && fits(page.bytes()))
        partitions_[number].copy_columns(binning, page.view());
    }
  }

  Gpu& gpu_;
  BinnedMatrix matrix_;
  FixedGradients gradients_;
  std::vector<RowPartition> partitions_;  // by page
  HistogramBuilder histograms_;
  SplitFinder splits_;
  LeafValues leaf_values_;
  PageWindow window_;
  PageParts parts_;
  TreeView tree_{};
  WaveView wave_{};
  int32_t node_count_ = 0;
};

}  // namespace

std::unique_ptr<TreeBuilder> make_tree_builder(Gpu& gpu, const BinnedMatrix& matrix) {
  return std::make_unique<GpuTreeBuilder>(gpu, matrix);
}

}  // namespace hornbeam::cuda
