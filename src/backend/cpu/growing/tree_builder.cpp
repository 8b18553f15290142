#include "compute/tree_builder.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/growing/histogram_builder.h"
#include "backend/cpu/growing/level_split.h"

namespace hornbeam::cpu {
namespace {

// A copy of paged data only pays while the system can keep both in its cache of files.
bool can_spare_a_copy(const BinnedMatrix& matrix) {
  if (matrix.pages.empty() || !matrix.pages.front().backing) return true;
  return 4 * matrix.rows * matrix.binning->row_bytes < host_memory().available_bytes();
}

// A page has room in a step for one plane, so a paged vector leaf takes its planes in turn.
template <class Use>
void in_plane_steps(int32_t planes, const Use& use) {
  if (planes == 1 || !is_paging()) return use(PlaneSpan{0, planes});
  for (int32_t plane = 0; plane < planes; ++plane) {
    use(PlaneSpan{plane, plane + 1});
    end_step();
  }
}

class CpuTreeBuilder final : public TreeBuilder {
 public:
  CpuTreeBuilder(const Machine& machine, BinnedMatrix matrix)
      : machine_(machine),
        matrix_(std::move(matrix)),
        order_(host_memory(), matrix_.rows),
        scratch_(machine.threads.count()),
        histograms_(machine, *matrix_.binning) {
    const Binning& binning = *matrix_.binning;
    const bool may_copy = can_spare_a_copy(matrix_);
    const auto room_for = [&](const Page& page) {
      return may_copy ? binning.column_copy_width() * page.padded_rows() : 0;
    };
    int64_t room = 0;
    for (const Page& page : matrix_.pages) room += room_for(page);
    by_lane_ = {host_memory(), room, Residence::kLast};
    const auto plain = std::make_shared<const LaneLayout>(binning);
    uint8_t* next = by_lane_.data();
    matrix_.for_each_page(may_copy ? binning.all_parts() : PageParts(), [&](size_t number) {
      const Page& page = matrix_.pages[number];
      PageLanes lanes(machine, binning, page, plain, may_copy, room_for(page) > 0 ? next : nullptr);
      partitions_.emplace_back(machine, binning, page, std::move(lanes),
                               order_.data() + page.first_row, scratch_);
      next += room_for(page);
    });
  }

  bool queues_work() const override { return false; }
  Threads host_threads() const override { return machine_.threads; }

  std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes) override {
    std::vector<GradientRange> ranges(planes);
    for (int32_t plane = 0; plane < planes; ++plane)
      ranges[plane] = CpuArrays(machine_).measure(gradients + plane * matrix_.rows, matrix_.rows);
    return ranges;
  }

  void use_columns(const SplitRules& /*rules*/, std::span<const int32_t> columns,
                   std::span<const int32_t> searched) override {
    if (!std::ranges::equal(columns, columns_)) {
      columns_.assign(columns.begin(), columns.end());
      parts_ = matrix_.binning->parts_holding(columns);
      for (RowPartition& page : partitions_)
        page.lanes().use_columns(machine_, *matrix_.binning, columns);
    }
    histograms_.use_columns(columns, searched);
    searched_.assign(searched.begin(), searched.end());
  }

  void start_tree(const TreeView& tree, const TreeStart& start) override {
    start_ = start;
    std::fill_n(tree.nodes.sums(0), tree.planes(), GradientSum{});
    matrix_.for_each_page({}, [&](size_t page) {
      in_plane_steps(tree.planes(), [&](PlaneSpan span) { start_page(tree, page, span); });
    });
  }

  void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) override {
    tree_ = tree;
    wave_ = wave;
    node_count_ = node_count;
    for (const Expansion& expansion : std::span(wave.expansions, wave.size)) {
      open_children(tree, expansion);
    }
    histograms_.start_wave(tree, wave, start_);
  }

  void build_histograms() override {
    matrix_.for_each_page(parts_, [&](size_t page) {
      if (node_count_ > 1) prepare_order(page);
      partitions_[page].divide(tree_, wave_, node_count_);
      in_plane_steps(tree_.planes(), [&](PlaneSpan span) {
        const bool is_whole = matrix_.pages.size() == 1 && span.end - span.first == tree_.planes();
        histograms_.add({partitions_[page], 0, partitions_[page].stripes(), span,
                         start_.gradients + matrix_.pages[page].first_row, matrix_.rows, is_whole});
      });
    });
    if (start_.sink != nullptr) histograms_.add_up_parts();
  }

  void find_splits() override {
    histograms_.find_splits();
    if (tree_.rules.symmetric) find_level_split(machine_, tree_, wave_, searched_);
  }

  void add_leaf_values(const FinishedTree& finished, float* margins) override {
    matrix_.for_each_page(parts_, [&](size_t number) {
      const Page& page = matrix_.pages[number];
      in_plane_steps(finished.outputs(), [&](PlaneSpan span) {
        if (start_.drops_rows) prepare_order(number);
        for (int32_t plane = span.first; plane < span.end; ++plane) {
          prepare_to_write(margins + plane * matrix_.rows + page.first_row,
                           page.rows * sizeof(float));
        }
        partitions_[number].add_leaf_values(finished, span, margins + page.first_row, matrix_.rows);
      });
    });
  }

 private:
  void prepare_order(size_t number) {
    const Page& page = matrix_.pages[number];
    prepare_to_write(order_.data() + page.first_row, page.rows * sizeof(StripeRow));
  }

  void start_page(const TreeView& tree, size_t page, PlaneSpan span) {
    RowPartition& partition = partitions_[page];
    const int64_t first_row = matrix_.pages[page].first_row;
    const int32_t planes = tree.planes();
    std::vector<GradientSum> sums(partition.stripes() * planes);
    if (span.first == 0) prepare_order(page);
    machine_.run(partition.stripes(), [&](int64_t stripe) {
      for (int32_t plane = span.first; plane < span.end; ++plane) {
        const GradientPair* pairs = start_.gradients + plane * matrix_.rows + first_row;
        const int64_t begin = partition.stripe_begin(stripe);
        sums[stripe * planes + plane] =
            fixed_sum(machine_.simd, {pairs + begin, tree.scales[plane], start_.wide},
                      partition.stripe_begin(stripe + 1) - begin);
      }
      if (span.first > 0) return;
      // Leaving rows out is only a saving, which needs all planes at hand.
      if (!start_.drops_rows || span.end != planes) return partition.reset(stripe);
      partition.reset(stripe, [=, gradients = start_.gradients, rows = matrix_.rows](uint32_t row) {
        return takes_part(gradients, rows, planes, first_row + row);
      });
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) tree.nodes.sums(0)[i % planes] += sums[i];
  }

  Machine machine_;
  BinnedMatrix matrix_;
  Buffer<StripeRow> order_;
  Buffer<uint8_t> by_lane_;  // see column_copy_width; may be empty
  std::vector<RowPartition::Scratch> scratch_;
  std::vector<RowPartition> partitions_;  // by page
  HistogramBuilder histograms_;
  PageParts parts_;
  std::vector<int32_t> columns_;
  std::vector<int32_t> searched_;
  TreeStart start_{};
  TreeView tree_{};
  WaveView wave_{};
  int32_t node_count_ = 0;
};

}  // namespace

std::unique_ptr<TreeBuilder> CpuBackend::make_tree_builder(const BinnedMatrix& matrix) {
  return std::make_unique<CpuTreeBuilder>(machine_, matrix);
}

// Threads that share a small tree spend about a quarter of their time waiting for each other. With
// a tree each they wait only in the last turn.
int64_t CpuBackend::trees_at_once(const BinnedMatrix& matrix, int64_t trees) const {
  constexpr int64_t kBytesForAThread = 2 << 20;
  const int64_t threads = machine_.threads.count();
  const int64_t bytes = matrix.bytes() + matrix.rows * int64_t{sizeof(GradientPair)};
  const int64_t turns = ceil_div(trees, threads);
  const int64_t width = ceil_div(trees, turns);
  return bytes < threads * kBytesForAThread && 4 * trees > 3 * turns * width ? width : 1;
}

std::unique_ptr<Backend> CpuBackend::share_for(int trees) const {
  return std::make_unique<CpuBackend>(machine_.threads.count() / trees, machine_.simd);
}

}  // namespace hornbeam::cpu
