#include <numeric>
#include <utility>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/dense_binner.h"
#include "backend/cpu/sparse_binner.h"

namespace hornbeam::cpu {
namespace {

class CpuBinner final : public Binner {
 public:
  CpuBinner(const Machine& machine, std::shared_ptr<const Binning> binning)
      : machine_(machine), binning_(std::move(binning)) {}

  SparseCodes bin(const Batch& batch, const PageView& page, int64_t first_row) override {
    if (batch.sparse) {
      if (!of_sparse_) of_sparse_.emplace(machine_.simd, *binning_);
      return bin_with(*of_sparse_, *batch.sparse, batch, page, first_row);
    }
    if (!of_dense_) of_dense_.emplace(machine_, *binning_);
    return bin_with(*of_dense_, TileReader(machine_.simd, batch), batch, page, first_row);
  }

 private:
  // Counting the sparse cells first lets them be written in place, with no copy to hold.
  template <class Kernel, class Rows>
  SparseCodes bin_with(const Kernel& kernel, const Rows& rows, const Batch& batch,
                       const PageView& page, int64_t first_row) const {
    const Threads& threads = machine_.threads;
    const int64_t grain = rows_per_task(threads, batch);
    std::vector<int64_t> cells_before(ceil_div(batch.rows, grain) + 1);
    SparseCodes codes;
    if (!binning_->sparse_columns.empty()) {
      codes.row_starts = {host_memory(), batch.rows + 1};
      codes.row_starts.data()[0] = 0;
    }
    int64_t* const ends = codes.row_starts.empty() ? nullptr : codes.row_starts.data() + 1;
    if (ends != nullptr) {
      threads.run_ranges(batch.rows, grain, [&](int64_t begin, int64_t end, int) {
        kernel.count_cells(rows, begin, end, ends + begin);
        cells_before[begin / grain + 1] = std::accumulate(ends + begin, ends + end, int64_t{0});
      });
      std::inclusive_scan(cells_before.begin(), cells_before.end(), cells_before.begin());
      codes.cells = {host_memory(), cells_before.back()};
    }

    std::vector outputs{as_writable_bytes(std::span(codes.cells.data(), codes.cells.size()))};
    for (const ColumnBlock& block : binning_->blocks) {
      uint8_t* first = page.block_at(block.offset) + first_row * block.stride;
      outputs.push_back(as_writable_bytes(std::span(first, batch.rows * block.stride)));
    }
    touch_pages(threads, outputs);
    threads.run_ranges(batch.rows, grain, [&](int64_t begin, int64_t end, int) {
      if (ends != nullptr) {
        // Each row's end is its start at first, and moves on as its cells are written.
        std::exclusive_scan(ends + begin, ends + end, ends + begin, cells_before[begin / grain]);
      }
      kernel.bin(rows, begin, end, {page, first_row, ends, codes.cells.data()});
    });
    return codes;
  }

  Machine machine_;
  std::shared_ptr<const Binning> binning_;
  std::optional<DenseBinner> of_dense_;
  std::optional<SparseBinner> of_sparse_;
};

}  // namespace

std::unique_ptr<Binner> CpuBackend::make_binner(std::shared_ptr<const Binning> binning) {
  return std::make_unique<CpuBinner>(machine_, std::move(binning));
}

}  // namespace hornbeam::cpu
