#pragma once

#include <exception>
#include <mutex>

#include "backend/cuda/launch_batch.cuh"

namespace hornbeam::cuda {

// A CUDA stream of the current GPU, with the pinned memory that its copies pass through. It lives
// as long as the process. All threads share a GPU's main stream. A side stream serves one at a
// time, and so can spare it calls to the driver: it batches launches, and keeps small arrays for
// reuse.
class Stream {
 public:
  explicit Stream(bool is_side);

  bool is_side() const { return is_side_; }
  LaunchBatch& batch() { return batch_; }

  // First sends the batched launches, so that what is queued through the result follows them.
  cudaStream_t handle();
  // For work that need not follow them.
  cudaStream_t unordered_handle() const { return handle_; }

  void synchronize();

  // For a destructor that could not send the batched launches. The next handle() throws it.
  void note_failure(std::exception_ptr failure) {
    if (is_side_) failure_ = std::move(failure);
  }

  // Marks the work queued so far, for other streams to await.
  void mark();
  void await_mark_of(const Stream& other);

  // Room for one copy, which must be queued while staging_mutex() is held.
  std::byte* reserve_staging(size_t bytes);
  std::mutex& staging_mutex() { return staging_mutex_; }
  size_t largest_copy() const { return is_side_ ? 1 << 20 : 16 << 20; }

  // How much to allocate for an array, so that it can serve as a spare later.
  size_t capacity_for(size_t bytes) const;
  // Null if there is none.
  void* take_spare(size_t capacity);
  bool keep_as_spare(void* block, size_t capacity);

 private:
  bool is_side_;
  cudaStream_t handle_ = nullptr;
  cudaEvent_t mark_ = nullptr;
  LaunchBatch batch_;
  std::exception_ptr failure_;
  std::multimap<size_t, void*> spares_;

  // There are two halves. One is reused once its event shows that it has been sent.
  std::mutex staging_mutex_;
  std::byte* staging_ = nullptr;
  cudaEvent_t half_sent_[2] = {};
  int half_ = 0;
  size_t half_used_ = 0;
};

}  // namespace hornbeam::cuda
