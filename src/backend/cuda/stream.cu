#include <bit>
#include <utility>

#include "backend/cuda/gpu.cuh"

namespace hornbeam::cuda {
namespace {

constexpr size_t kLargestSpare = size_t{256} << 10;
constexpr size_t kSparesOfASize = 4;

}  // namespace

Stream::Stream(bool is_side) : is_side_(is_side) {
  constexpr const char* kDoing = "making a stream";
  check(cudaStreamCreateWithFlags(&handle_, is_side ? cudaStreamNonBlocking : cudaStreamDefault),
        kDoing);
  check(cudaMallocHost(&staging_, 2 * largest_copy()), kDoing);
  for (cudaEvent_t* event : {&mark_, half_sent_, half_sent_ + 1}) {
    check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), kDoing);
  }
}

cudaStream_t Stream::handle() {
  if (is_side_) batch_.send_to(handle_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return handle_;
}

void Stream::synchronize() {
  check(cudaStreamSynchronize(handle()), "running kernels");
  // The next tree's copies then have the addresses that this one's had, and its graph is unchanged.
  if (is_side_) half_used_ = 0;
}

void Stream::mark() { check(cudaEventRecord(mark_, handle()), "ordering streams"); }

void Stream::await_mark_of(const Stream& other) {
  check(cudaStreamWaitEvent(handle(), other.mark_), "ordering streams");
}

std::byte* Stream::reserve_staging(size_t bytes) {
  if (half_used_ + bytes > largest_copy()) {
    check(cudaEventRecord(half_sent_[half_], handle()), "copying memory");
    half_ = 1 - half_;
    half_used_ = 0;
    check(cudaEventSynchronize(half_sent_[half_]), "copying memory");
  }
  std::byte* place = staging_ + half_ * largest_copy() + half_used_;
  half_used_ += ceil_div<size_t>(bytes, 256) * 256;
  return place;
}

size_t Stream::capacity_for(size_t bytes) const {
  return is_side_ && bytes <= kLargestSpare ? std::bit_ceil(bytes) : bytes;
}

void* Stream::take_spare(size_t capacity) {
  const auto spare = spares_.find(capacity);
  return spare == spares_.end() ? nullptr : spares_.extract(spare).mapped();
}

bool Stream::keep_as_spare(void* block, size_t capacity) {
  const bool is_kept = is_side_ && capacity <= kLargestSpare && std::has_single_bit(capacity) &&
                       spares_.count(capacity) < kSparesOfASize;
  if (is_kept) spares_.emplace(capacity, block);
  return is_kept;
}

}  // namespace hornbeam::cuda
