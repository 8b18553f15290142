#include <algorithm>
#include <utility>

#include "backend/cuda/histogram_builder.cuh"
#include "backend/cuda/kernels.cuh"
#include "backend/cuda/leaf_values.cuh"
#include "backend/cuda/row_finder.cuh"
#include "backend/cuda/split_finder.cuh"
#include "backend/cuda/training_pages.cuh"

namespace hornbeam::cuda {
namespace {

__global__ void __launch_bounds__(kBlock)
    open_wave(const __grid_constant__ TreeView tree, Opening opening) {
  await_earlier_kernels();
  opening.run(tree, blockIdx.x);
}

__global__ void clear_sums(GradientSum* sums, int32_t count) {
  await_earlier_kernels();
  for (const int64_t i : each_index(count)) sums[i] = {};
}

class GpuTreeBuilder final : public TreeBuilder {
 public:
  GpuTreeBuilder(Gpu& gpu, const BinnedMatrix& matrix, bool rows_on_host)
      : gpu_(gpu),
        rows_on_host_(rows_on_host),
        pages_(gpu, matrix, rows_on_host),
        meter_(gpu),
        finder_(gpu),
        histograms_(gpu, pages_.matrix()),
        splits_(gpu),
        leaf_values_(gpu) {}

  bool queues_work() const override { return true; }
  std::unique_ptr<DeviceLink> make_link() const override { return make_nccl_link(gpu_); }

  std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes) override {
    pages_.use_gradients(gradients, planes);
    meter_.start(planes);
    pages_.visit({}, true,
                 [&](const Visit& visit) { meter_.add(visit.gradients, visit.page.rows); });
    return meter_.read(planes);
  }

  void use_columns(const SplitRules& rules, std::span<const int32_t> columns,
                   std::span<const int32_t> searched) override {
    if (!std::ranges::equal(columns, columns_)) {
      parts_ = binning().parts_holding(columns);
      columns_.assign(columns.begin(), columns.end());
      columns_are_new_ = !columns.empty();
    }
    splits_.use_columns(binning(), rules, searched);
  }

  // The gradients are those that were measured last.
  void start_tree(const TreeView& tree, const TreeStart& start) override {
    start_ = start;
    // This waits until now, when it is known which pages stay on the GPU.
    if (std::exchange(columns_are_new_, false))
      histograms_.use_columns(columns_, pages_.all_have_partitions());
    gpu_.launch_early(clear_sums, gpu_.grid_for(tree.planes()), tree.nodes.sums(0), tree.planes());
    pages_.visit({}, true, [&](const Visit& visit) {
      add_to_root(gpu_, tree, start.wide, visit.gradients, visit.page.rows);
      if (visit.partition != nullptr) visit.partition->reset(visit.gradients, start.drops_rows);
    });
  }

  void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) override {
    tree_ = tree;
    wave_ = wave;
    node_count_ = node_count;
    opening_ = {gpu_, tree, wave};
    if (divides_rows() && pages_.all_have_partitions() && !pages_.matrix().pages.empty()) return;
    gpu_.launch_early(open_wave, {opening_.blocks}, tree, opening_);
    opening_ = {};
    if (!pages_.all_have_partitions()) finder_.start_wave(tree, wave, node_count);
  }

  void build_histograms() override {
    pages_.visit(parts_, true, [&](const Visit& visit) {
      histograms_.add(tree_, wave_, visit.number, visit.codes, rows_of(visit), visit.gradients,
                      start_.wide);
    });
  }

  void find_splits() override { splits_.find(tree_, wave_); }

  void read_pages(const PageParts& parts, const PageUse& use) override {
    pages_.visit(parts, false, [&](const Visit& visit) { use(visit.codes, visit.page.first_row); });
  }

  void add_leaf_values(const FinishedTree& finished, float* margins) override {
    leaf_values_.use_tree(finished);
    const PageParts parts =
        pages_.all_have_partitions() ? PageParts() : LeafValues::parts_read(binning(), finished);
    const int64_t rows = pages_.matrix().rows;
    pages_.visit(parts, false, [&](const Visit& visit) {
      float* first = margins + visit.page.first_row;
      if (rows_on_host_) return leaf_values_.add_on_host(visit.codes, first, rows);
      leaf_values_.add(visit.codes, first, rows);
    });
  }

 private:
  using Visit = TrainingPages::Visit;

  const Binning& binning() const { return *pages_.matrix().binning; }
  bool divides_rows() const { return node_count_ > 1; }

  NodeRows rows_of(const Visit& visit) {
    RowPartition* partition = visit.partition;
    const int32_t* row_nodes =
        start_.row_nodes == nullptr ? nullptr : start_.row_nodes + visit.page.first_row;
    if (partition == nullptr) {
      return finder_.find(visit.codes, visit.gradients, start_.drops_rows, row_nodes);
    }
    if (divides_rows()) {
      partition->divide(tree_, wave_, node_count_, std::exchange(opening_, {}), row_nodes);
    }
    return partition->rows();
  }

  Gpu& gpu_;
  bool rows_on_host_;
  TrainingPages pages_;
  GradientMeter meter_;
  RowFinder finder_;
  HistogramBuilder histograms_;
  SplitFinder splits_;
  LeafValues leaf_values_;
  PageParts parts_;
  std::vector<int32_t> columns_;
  bool columns_are_new_ = false;  // to the histograms
  TreeStart start_{};
  TreeView tree_{};
  WaveView wave_{};
  int32_t node_count_ = 0;
  Opening opening_;  // if it is left to the first page's partition
};

}  // namespace

std::unique_ptr<TreeBuilder> CudaBackend::make_tree_builder(const BinnedMatrix& matrix) {
  return std::make_unique<GpuTreeBuilder>(gpu_, matrix, false);
}

// One tree on a large matrix fills the GPU, so more would only take memory.
int64_t CudaBackend::trees_at_once(const BinnedMatrix& matrix, int64_t trees) const {
  constexpr int kMostTrees = 16;
  constexpr int64_t kFillingBytes = int64_t{256} << 20;
  return matrix.bytes() < kFillingBytes
             ? lesser<int64_t>(trees, lesser(threads_.count(), kMostTrees))
             : 1;
}

std::unique_ptr<TreeBuilder> make_tree_builder_for_host_rows(int ordinal,
                                                             const BinnedMatrix& matrix) {
  return std::make_unique<GpuTreeBuilder>(Gpu::numbered(ordinal), matrix, true);
}

}  // namespace hornbeam::cuda
