#include "backend/cuda/training_pages.cuh"

namespace hornbeam::cuda {

void TrainingPages::use_gradients(const GradientPair* gradients, int32_t planes) {
  gradients_ = {gradients, matrix_.rows, planes};
  gradients_on_host_ = rows_on_host_ || gpu_.is_overflow(gradients);
  if (kept_.size() != matrix_.pages.size()) share_out_room();
  if (!gradients_on_host_) return;
  for (Kept& kept : kept_) kept.gradients_are_current = false;
  window_.follow_kernels();
}

bool TrainingPages::fits(int64_t bytes) const {
  const Budget* budget = Budget::current();
  return budget == nullptr || budget->has_room(gpu_, bytes);
}

// In the order of what is read most: gradients and codes spare the bus, and the rest only kernels.
void TrainingPages::share_out_room() {
  std::vector<Kept> kept(matrix_.pages.size());
  for (size_t number = 0; gradients_on_host_ && number < kept.size(); ++number) {
    const int64_t pairs = gradients_.count * matrix_.pages[number].rows;
    if (!fits(pairs * int64_t{sizeof(GradientPair)})) break;
    kept[number].gradients = {gpu_, pairs, Residence::kResident};
  }
  for (Page& page : matrix_.pages) place_codes(page);
  for (size_t number = 0; number < kept.size(); ++number) {
    const Page& page = matrix_.pages[number];
    if (window_.is_resident(page) && fits(RowPartition::bytes_for(page))) {
      kept[number].partition.emplace(gpu_, page);
    } else {
      all_have_partitions_ = false;
    }
  }
  for (size_t number = 0; matrix_.binning->column_copy_width() > 0 && number < kept.size();
       ++number) {
    if (kept[number].partition && fits(matrix_.pages[number].bytes())) {
      kept[number].partition->copy_columns(*matrix_.binning);
    }
  }
  kept_ = std::move(kept);
}

// A page that the GPU has no room for is pinned on the host, as long as that leaves a share for the
// arrays that are still to come. Otherwise it stays in its file.
void TrainingPages::place_codes(Page& page) {
  if (!page.backing && (!rows_on_host_ || page.bytes() == 0)) return;
  Budget* budget = Budget::current();
  const bool stays = fits(page.bytes());
  if (!stays) {
    budget->require(page.bytes() + page.rows * int64_t{sizeof(GradientSum)}, gpu_);
    if (page.backing && !budget->has_room(host_memory(), page.bytes() + budget->share())) return;
  }
  if (page.backing) page.backing->load(matrix_.binning->all_parts());
  const auto moved = [&]<class T>(const Buffer<T>& values) {
    if (!stays) return gpu_.pinned_copy(values, *budget);
    const Buffer<T> copy(gpu_, values.size(), Residence::kResident);
    gpu_.copy(copy.data(), values.data(), values.bytes());
    return copy;
  };
  page = {page.first_row, page.rows, moved(page.dense), moved(page.row_starts), moved(page.cells)};
  end_step();
}

TrainingPages::Visit TrainingPages::show(size_t number, const PageParts& parts,
                                         bool with_gradients) {
  const Page& page = matrix_.pages[number];
  Kept& kept = kept_[number];
  GradientPlanes gradients{gradients_.pairs + page.first_row, gradients_.stride, gradients_.count};
  bool streams_gradients = with_gradients && gradients_on_host_;
  if (streams_gradients && !kept.gradients.empty()) {
    for (int32_t plane = 0; !kept.gradients_are_current && plane < gradients.count; ++plane) {
      const size_t bytes = page.rows * sizeof(GradientPair);
      gpu_.copy(kept.gradients.data() + plane * page.rows, gradients.plane(plane), bytes);
      gpu_.streamed().of_gradients += static_cast<int64_t>(bytes);
    }
    kept.gradients_are_current = true;
    gradients = {kept.gradients.data(), page.rows, gradients.count};
    streams_gradients = false;
  }
  const PageView codes =
      window_.show(*matrix_.binning, page, parts, streams_gradients ? &gradients : nullptr);
  return {number, page, codes, gradients, kept.partition ? &*kept.partition : nullptr};
}

}  // namespace hornbeam::cuda
