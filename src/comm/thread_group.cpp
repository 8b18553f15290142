#include "comm/thread_group.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "base/caller.h"
#include "base/error.h"

namespace hornbeam {
namespace {

using Messages = std::vector<std::vector<std::byte>>;

class MeetingPoint {
 public:
  explicit MeetingPoint(int size) : size_(size), arriving_(size) {}

  int size() const { return size_; }

  std::shared_ptr<const Messages> exchange(int rank, std::span<const std::byte> message) {
    std::unique_lock lock(mutex_);
    arriving_[rank].assign(message.begin(), message.end());
    const std::shared_ptr<const Messages> previous = complete_;
    if (++arrived_ == size_) {
      complete_ = std::make_shared<const Messages>(std::exchange(arriving_, Messages(size_)));
      arrived_ = 0;
      changed_.notify_all();
    }
    while (complete_ == previous) {
      if (departed_) throw Error("rank ", *departed_, " left the group while others needed it");
      changed_.wait_for(lock, std::chrono::milliseconds(100));
      lock.unlock();
      poll_interrupt();
      lock.lock();
    }
    return complete_;
  }

  void depart(int rank) {
    const std::lock_guard lock(mutex_);
    if (!departed_) departed_ = rank;
    changed_.notify_all();
  }

 private:
  int size_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Messages arriving_;
  int arrived_ = 0;
  std::shared_ptr<const Messages> complete_;
  std::optional<int> departed_;
};

class ThreadRank final : public Communicator {
 public:
  ThreadRank(std::shared_ptr<MeetingPoint> meeting, int rank)
      : meeting_(std::move(meeting)), rank_(rank) {}
  ~ThreadRank() override { meeting_->depart(rank_); }

  int rank() const override { return rank_; }
  int size() const override { return meeting_->size(); }

  void sum(std::span<int64_t> values) override { combine(values, std::plus<>()); }

  void max(std::span<int64_t> values) override {
    combine(values, [](int64_t a, int64_t b) { return std::max(a, b); });
  }

  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    const auto messages = meeting_->exchange(rank_, mine);
    std::vector<std::byte> all;
    for (const auto& message : *messages) all.insert(all.end(), message.begin(), message.end());
    return all;
  }

 private:
  template <class Operation>
  void combine(std::span<int64_t> values, Operation operation) {
    const auto messages = meeting_->exchange(rank_, std::as_bytes(values));
    for (int other = 0; other < size(); ++other) {
      const std::vector<std::byte>& message = (*messages)[other];
      if (message.size() != values.size_bytes()) {
        throw Error("ranks ", rank_, " and ", other, " are not at the same step of training");
      }
      if (other == rank_) continue;
      std::transform(values.begin(), values.end(), reinterpret_cast<const int64_t*>(message.data()),
                     values.begin(), operation);
    }
  }

  std::shared_ptr<MeetingPoint> meeting_;
  int rank_;
};

}  // namespace

std::vector<std::unique_ptr<Communicator>> make_thread_group(int size) {
  if (size < 1) throw InputError("a group needs at least one rank, not ", size);
  const auto meeting = std::make_shared<MeetingPoint>(size);
  std::vector<std::unique_ptr<Communicator>> ranks(size);
  for (int rank = 0; rank < size; ++rank) ranks[rank] = std::make_unique<ThreadRank>(meeting, rank);
  return ranks;
}

}  // namespace hornbeam
