#include "compute/tree_builder.h"

#include <algorithm>

#include "backend/cpu/histogram_builder.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/split_finder.h"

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
        spare_(machine.threads.count()),
        histograms_(machine) {
    const Binning& binning = *matrix_.binning;
    const bool copies_columns = binning.wants_column_copy() && can_spare_a_copy(matrix_);
    matrix_.for_each_page(copies_columns ? binning.all_parts() : PageParts(), [&](size_t page) {
      partitions_.emplace_back(machine, binning, matrix_.pages[page], copies_columns, spare_);
    });
  }

  bool queues_work() const override { return false; }

  std::vector<GradientRange> measure(const GradientPair* gradients, int32_t planes) override {
    std::vector<GradientRange> ranges(planes);
    for (int32_t plane = 0; plane < planes; ++plane) {
      const GradientPair* pairs = gradients + plane * matrix_.rows;
      std::vector<GradientRange> parts(machine_.threads.count());
      machine_.run_ranges(matrix_.rows, 1 << 14, [&](int64_t begin, int64_t end, int worker) {
        GradientRangeOf<int32_t> range;
        for (int64_t row = begin; row < end; ++row) range.add(pairs[row]);
        parts[worker].merge(range);
      });
      for (const GradientRange& part : parts) ranges[plane].merge(part);
    }
    return ranges;
  }

  void use_columns(const SplitRules& /*rules*/, std::span<const int32_t> columns) override {
    columns_.assign(columns.begin(), columns.end());
    parts_ = matrix_.binning->parts_holding(columns);
    histograms_.use_columns(*matrix_.binning, columns_);
  }

  void start_tree(const TreeView& tree, const TreeStart& start) override {
    is_wide_ = start.wide;
    if (is_wide_) {
      wide_.ensure(host_memory(), tree.planes() * matrix_.rows);
    } else {
      narrow_.ensure(host_memory(), tree.planes() * matrix_.rows);
    }
    std::fill_n(tree.nodes.sums(0), tree.planes(), GradientSum{});
    matrix_.for_each_page({}, [&](size_t page) {
      in_plane_steps(tree.planes(), [&](PlaneSpan span) { start_page(tree, start, page, span); });
    });
  }

  void start_wave(const TreeView& tree, const WaveView& wave, int32_t node_count) override {
    tree_ = tree;
    wave_ = wave;
    node_count_ = node_count;
    for (const Expansion& expansion : std::span(wave.expansions, wave.size)) {
      open_children(tree, expansion);
    }
  }

  void build_histograms() override {
    matrix_.for_each_page(parts_, [&](size_t index) {
      const Page& page = matrix_.pages[index];
      partitions_[index].divide(tree_, wave_, node_count_);
      const auto gradients = [&](int32_t plane) {
        const int64_t first = plane * matrix_.rows + page.first_row;
        return is_wide_ ? FixedGradients{nullptr, wide_.data() + first}
                        : FixedGradients{narrow_.data() + first, nullptr};
      };
      in_plane_steps(tree_.planes(), [&](PlaneSpan span) {
        histograms_.add(tree_, wave_, {page, partitions_[index], span, gradients}, index == 0);
      });
    });
  }

  void find_splits() override { cpu::find_splits(machine_, tree_, wave_, columns_, is_wide_); }

  void add_leaf_values(const FinishedTree& finished, float* margins) override {
    matrix_.for_each_page(parts_, [&](size_t page) {
      in_plane_steps(tree_.rules.outputs, [&](PlaneSpan span) {
        partitions_[page].add_leaf_values(finished, span, margins + matrix_.pages[page].first_row,
                                          matrix_.rows);
      });
    });
  }

 private:
  template <class Store>
  static GradientSum convert(const GradientPair* pairs, int64_t begin, int64_t end,
                             FixedScale scale, Store store) {
    int64_t gradient = 0;
    int64_t hessian = 0;
    for (int64_t i = begin; i < end; ++i) {
      const GradientSum fixed = scale.to_fixed(pairs[i]);
      store(i, fixed);
      gradient += fixed.gradient;
      hessian += fixed.hessian;
    }
    return {gradient, hessian};
  }

  void start_page(const TreeView& tree, const TreeStart& start, size_t page, PlaneSpan span) {
    RowPartition& partition = partitions_[page];
    const int64_t first_row = matrix_.pages[page].first_row;
    const int32_t planes = tree.planes();
    std::vector<GradientSum> sums(partition.stripes() * planes);
    machine_.run(partition.stripes(), [&](int64_t stripe) {
      for (int32_t plane = span.first; plane < span.end; ++plane) {
        const int64_t offset = plane * matrix_.rows + first_row;
        const auto convert_to = [&](auto store) {
          return convert(start.gradients, offset + partition.stripe_begin(stripe),
                         offset + partition.stripe_begin(stripe + 1), tree.scales[plane], store);
        };
        sums[stripe * planes + plane] =
            is_wide_
                ? convert_to([out = wide_.data()](int64_t i, GradientSum sum) { out[i] = sum; })
                : convert_to([out = narrow_.data()](int64_t i, GradientSum sum) {
                    out[i] = PackedPair::of(sum);
                  });
      }
      if (span.first > 0) return;
      // Leaving rows out is only a saving, which needs all planes at hand.
      if (start.drops_rows && span.end == planes) {
        partition.reset(stripe, [&](uint32_t row) {
          return takes_part(start.gradients, matrix_.rows, planes, first_row + row);
        });
      } else {
        partition.reset(stripe, [](uint32_t) { return true; });
      }
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) tree.nodes.sums(0)[i % planes] += sums[i];
  }

  Machine machine_;
  BinnedMatrix matrix_;
  RowPartition::Spare spare_;
  std::vector<RowPartition> partitions_;  // by page
  HistogramBuilder histograms_;
  std::vector<int32_t> columns_;
  PageParts parts_;
  bool is_wide_ = false;
  Buffer<PackedPair> narrow_;
  Buffer<GradientSum> wide_;
  TreeView tree_{};
  WaveView wave_{};
  int32_t node_count_ = 0;
};

}  // namespace

std::unique_ptr<TreeBuilder> make_tree_builder(const Machine& machine, const BinnedMatrix& matrix) {
  return std::make_unique<CpuTreeBuilder>(machine, matrix);
}

}  // namespace hornbeam::cpu
