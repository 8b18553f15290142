#include "comm/communicator.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "base/caller.h"
#include "base/error.h"
#include "comm/exchange.h"

namespace hornbeam {
namespace {

class SingleProcess final : public Communicator {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void sum(std::span<int64_t> /*values*/) override {}
  void max(std::span<int64_t> /*values*/) override {}
  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    return {mine.begin(), mine.end()};
  }
};

using Letters = std::vector<std::vector<std::byte>>;  // by receiver
using Messages = std::vector<Letters>;                // by sender

class MeetingPoint {
 public:
  explicit MeetingPoint(int size) : size_(size), arriving_(size) {}

  int size() const { return size_; }

  std::shared_ptr<const Messages> exchange(int rank, Letters letters) {
    std::unique_lock lock(mutex_);
    arriving_[rank] = std::move(letters);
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

class ThreadRank final : public Exchange {
 public:
  ThreadRank(std::shared_ptr<MeetingPoint> meeting, int rank)
      : Exchange(rank, meeting->size()),
        meeting_(std::move(meeting)),
        outbox_(std::make_unique_for_overwrite<std::byte[]>(outbox_bytes(size()))) {}
  ~ThreadRank() override { meeting_->depart(rank()); }

  std::byte* outbox() override { return outbox_.get(); }

  std::vector<Message> step(std::span<const Message> to_each) override {
    Letters letters;
    for (const Message message : to_each) letters.emplace_back(message.begin(), message.end());
    last_ = meeting_->exchange(rank(), std::move(letters));
    std::vector<Message> received;
    for (const Letters& sent : *last_) received.emplace_back(sent[rank()]);
    return received;
  }

 private:
  std::shared_ptr<MeetingPoint> meeting_;
  std::unique_ptr<std::byte[]> outbox_;
  std::shared_ptr<const Messages> last_;
};

}  // namespace

// A rank that comes late to a call finds the others' messages waiting, but any two calls in a row
// take a round trip.
int64_t nanoseconds_per_call(Communicator& group) {
  using Clock = std::chrono::steady_clock;
  std::array<Clock::time_point, 5> times{Clock::now()};
  auto shortest = std::chrono::nanoseconds::max();
  for (size_t call = 1; call < times.size(); ++call) {
    group.max_of(0);
    times[call] = Clock::now();
    if (call >= 2) shortest = std::min(shortest, times[call] - times[call - 2]);
  }
  return group.min_of(shortest.count() / 2);
}

Communicator& single_process() {
  static SingleProcess group;
  return group;
}

std::vector<std::unique_ptr<Communicator>> make_thread_group(int size) {
  if (size < 1) throw InputError("a group needs at least one rank, not ", size);
  const auto meeting = std::make_shared<MeetingPoint>(size);
  std::vector<std::unique_ptr<Communicator>> ranks(size);
  for (int rank = 0; rank < size; ++rank) {
    ranks[rank] = group_over(std::make_unique<ThreadRank>(meeting, rank));
  }
  return ranks;
}

}  // namespace hornbeam
