#pragma once

#include <optional>

#include "backend/cuda/page_window.cuh"
#include "backend/cuda/row_partition.cuh"

namespace hornbeam::cuda {

// A matrix's pages and their rows' gradients. What the GPU has room for stays there, and the rest
// streams through a window in every pass.
class TrainingPages {
 public:
  // A page as kernels can read it, until the next is visited.
  struct Visit {
    size_t number;
    const Page& page;
    PageView codes;
    GradientPlanes gradients;
    RowPartition* partition;  // null if there is no room for one
  };

  // With `rows_on_host`, gradients lie in memory that kernels cannot reach.
  TrainingPages(Gpu& gpu, BinnedMatrix matrix, bool rows_on_host)
      : gpu_(gpu), matrix_(std::move(matrix)), rows_on_host_(rows_on_host), window_(gpu) {}

  const BinnedMatrix& matrix() const { return matrix_; }

  // Whether every page has a partition, and so stays on the GPU.
  bool all_have_partitions() const { return all_have_partitions_; }

  // Must come before the first visit, and again when the gradients have changed.
  void use_gradients(const GradientPair* gradients, int32_t planes);

  // Calls use(Visit) for each page. `Visit::gradients` may only be read if `with_gradients`.
  template <class Use>
  void visit(const PageParts& parts, bool with_gradients, const Use& use) {
    matrix_.for_each_page(parts, [&](size_t number) { use(show(number, parts, with_gradients)); });
  }

 private:
  // What the GPU keeps beside a page's codes.
  struct Kept {
    Buffer<GradientPair> gradients;  // a copy of those on the host
    bool gradients_are_current = false;
    std::optional<RowPartition> partition;
  };

  bool fits(int64_t bytes) const;
  void share_out_room();
  void place_codes(Page& page);
  Visit show(size_t number, const PageParts& parts, bool with_gradients);

  Gpu& gpu_;
  BinnedMatrix matrix_;
  bool rows_on_host_;
  PageWindow window_;
  std::vector<Kept> kept_;  // by page
  bool all_have_partitions_ = true;
  GradientPlanes gradients_{};
  bool gradients_on_host_ = false;
};

}  // namespace hornbeam::cuda
