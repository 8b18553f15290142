#include "comm/shared_segment.h"

#include <atomic>
#include <utility>

#include "base/caller.h"
#include "base/error.h"

namespace hornbeam {
namespace {

// At the start of the segment. Each rank's two buffers follow, which it uses in turn: it comes back
// to one only after every rank has arrived at the step between, and so has finished reading it.
struct alignas(4096) Barrier {
  alignas(64) std::atomic<uint32_t> arrivals;  // at all steps so far; it wraps round
  alignas(64) std::atomic<uint32_t> sleepers;
};

// Where a message lies in an outbox. A buffer has one of these for each rank, and then the outbox.
struct MessageSpan {
  size_t offset;
  size_t bytes;
};

size_t buffer_bytes(int ranks) {
  return ranks * sizeof(MessageSpan) + Exchange::outbox_bytes(ranks);
}
size_t segment_bytes(int ranks) { return sizeof(Barrier) + 2 * buffer_bytes(ranks) * ranks; }
std::string segment_name(const std::string& token) { return "hornbeam-" + token; }

}  // namespace

class SharedSegment::RankExchange final : public Exchange {
 public:
  RankExchange(std::shared_ptr<SharedSegment> segment, int rank, Watch watch)
      : Exchange(rank, segment->ranks_),
        segment_(std::move(segment)),
        barrier_(*reinterpret_cast<Barrier*>(segment_->memory_->data())),
        watch_(std::move(watch)) {}

  // A step waits only for the slowest rank's share of a wave, and needs no core for a network.
  SpinTime spin_time() const override { return SpinTime(3000); }

  std::byte* outbox() override { return outbox_of(rank()); }

  std::vector<Message> step(std::span<const Message> to_each) override {
    if (is_waiting_) throw Error("the workers' last exchange has failed");
    for (int other = 0; other < size(); ++other) {
      spans_of(rank())[other] = {static_cast<size_t>(to_each[other].data() - outbox()),
                                 to_each[other].size()};
    }
    is_waiting_ = true;
    wait_for_all();
    is_waiting_ = false;
    std::vector<Message> received(size());
    for (int other = 0; other < size(); ++other) {
      const MessageSpan span = spans_of(other)[rank()];
      received[other] = {outbox_of(other) + span.offset, span.bytes};
    }
    ++steps_;
    return received;
  }

 private:
  MessageSpan* spans_of(int owner) const {
    return reinterpret_cast<MessageSpan*>(segment_->memory_->data() + sizeof(Barrier) +
                                          (2 * owner + steps_ % 2) * buffer_bytes(size()));
  }

  std::byte* outbox_of(int owner) const {
    return reinterpret_cast<std::byte*>(spans_of(owner) + size());
  }

  void wait_for_all() {
    const uint32_t everyone = (steps_ + 1) * size();
    const auto is_full = [&](uint32_t count) {
      return static_cast<int32_t>(count - everyone) >= 0;
    };
    if (is_full(++barrier_.arrivals)) {
      if (const uint32_t sleepers = barrier_.sleepers; sleepers > 0) {
        segment_->memory_->wake(barrier_.arrivals, sleepers);
      }
      return;
    }
    if (spin_until([&] { return is_full(barrier_.arrivals); }, spin_time())) return;
    for (uint32_t seen = 0; !is_full(seen = barrier_.arrivals);) {
      ++barrier_.sleepers;
      segment_->memory_->sleep(barrier_.arrivals, seen, std::chrono::milliseconds(50));
      --barrier_.sleepers;
      if (is_full(barrier_.arrivals)) return;
      poll_interrupt();
      const std::optional<int> leaver = watch_();
      if (leaver && !is_full(barrier_.arrivals)) refuse_different_calls(rank(), *leaver);
    }
  }

  std::shared_ptr<SharedSegment> segment_;
  Barrier& barrier_;
  Watch watch_;
  uint32_t steps_ = 0;
  bool is_waiting_ = false;  // stays set if the wait throws, since the rank has been counted
};

std::shared_ptr<SharedSegment> SharedSegment::over(int ranks,
                                                   std::unique_ptr<os::SharedMemory> memory) {
  if (!memory) return nullptr;
  return std::shared_ptr<SharedSegment>(new SharedSegment(ranks, std::move(memory)));
}

std::shared_ptr<SharedSegment> SharedSegment::create(int ranks, const std::string& token) {
  return over(ranks, os::SharedMemory::create(segment_name(token), segment_bytes(ranks)));
}

std::shared_ptr<SharedSegment> SharedSegment::attach(int ranks, const std::string& token,
                                                     const std::string& path) {
  return over(ranks, os::SharedMemory::attach(segment_name(token), segment_bytes(ranks), path));
}

std::unique_ptr<Exchange> SharedSegment::exchange_for(int rank, Watch watch) {
  return std::make_unique<RankExchange>(shared_from_this(), rank, std::move(watch));
}

}  // namespace hornbeam
