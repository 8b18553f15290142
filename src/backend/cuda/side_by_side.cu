// One small tree leaves most of a GPU idle, and its kernels wait for each other. Several threads
// therefore queue work at once, each on a stream of its own and for a share of the multiprocessors.
#include <algorithm>
#include <utility>

#include "backend/cuda/gpu.cuh"
#include "base/threads.h"

namespace hornbeam::cuda {

thread_local const Gpu::Share* Gpu::thread_share_ = nullptr;

// The oldest that is idle, so that a task gets the same stream, and its graphs, round after round.
std::shared_ptr<Stream> Gpu::borrow_stream() {
  const std::lock_guard lock(streams_mutex_);
  auto idle = std::ranges::find(side_streams_, false, &SideStream::is_lent);
  if (idle == side_streams_.end()) idle = side_streams_.insert(idle, {new Stream(true)});
  idle->is_lent = true;
  return {idle->stream, [this, number = idle - side_streams_.begin()](Stream*) {
            const std::lock_guard held(streams_mutex_);
            side_streams_[number].is_lent = false;
          }};
}

void Gpu::run_side_by_side(int width, int64_t tasks, const Task& task) {
  width = static_cast<int>(lesser<int64_t>(width, tasks));
  if (width <= 1) return Memory::run_side_by_side(1, tasks, task);
  const CurrentGpu current(ordinal_);
  Stream& parent = *share().stream;
  // The shares overlap, since a stream often has nothing to run.
  const int each = ceil_div(2 * share().multiprocessors, width);
  std::vector<std::shared_ptr<Stream>> streams(width);
  for (auto& stream : streams) stream = borrow_stream();
  parent.mark();
  for (const auto& stream : streams) stream->await_mark_of(parent);
  const auto join = [&] {
    for (const auto& stream : streams) {
      stream->mark();
      parent.await_mark_of(*stream);
    }
  };
  try {
    Memory::run_side_by_side(width, tasks, [&](int64_t index, int worker) {
      const CurrentGpu on_this_thread(ordinal_);
      const int seat = tasks == width ? static_cast<int>(index) : worker;
      const Share own{this, streams[seat].get(), each};
      const auto restore = [](const Share** before) { thread_share_ = *before; };
      const Share* before = std::exchange(thread_share_, &own);
      const std::unique_ptr<const Share*, decltype(restore)> scope(&before);
      task(index, seat);
      own.stream->handle();
    });
  } catch (...) {
    join();
    throw;
  }
  join();
}

}  // namespace hornbeam::cuda
