#include "comm/shared_segment.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <filesystem>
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
        barrier_(*reinterpret_cast<Barrier*>(segment_->memory_)),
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
    return reinterpret_cast<MessageSpan*>(segment_->memory_ + sizeof(Barrier) +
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
      if (barrier_.sleepers > 0) syscall(SYS_futex, &barrier_.arrivals, FUTEX_WAKE, INT_MAX);
      return;
    }
    if (spin_until([&] { return is_full(barrier_.arrivals); }, spin_time())) return;
    for (uint32_t seen = 0; !is_full(seen = barrier_.arrivals);) {
      constexpr timespec kNap{0, 50'000'000};
      ++barrier_.sleepers;
      syscall(SYS_futex, &barrier_.arrivals, FUTEX_WAIT, seen, &kNap);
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

SharedSegment::SharedSegment(int ranks, int descriptor)
    : ranks_(ranks),
      descriptor_(descriptor),
      bytes_(segment_bytes(ranks)),
      memory_(static_cast<std::byte*>(
          mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0))) {}

SharedSegment::~SharedSegment() {
  close_descriptor();
  if (memory_ != MAP_FAILED) munmap(memory_, bytes_);
}

std::shared_ptr<SharedSegment> SharedSegment::create(int ranks, const std::string& token) {
  const int descriptor = memfd_create(segment_name(token).c_str(), MFD_CLOEXEC);
  const std::shared_ptr<SharedSegment> segment(new SharedSegment(ranks, descriptor));
  const bool is_ready = segment->memory_ != MAP_FAILED &&
                        ftruncate(descriptor, static_cast<off_t>(segment->bytes_)) == 0;
  return is_ready ? segment : nullptr;
}

std::shared_ptr<SharedSegment> SharedSegment::attach(int ranks, const std::string& token,
                                                     const std::string& path) {
  std::error_code absent;
  const std::string target = std::filesystem::read_symlink(path, absent);
  if (!target.starts_with("/memfd:" + segment_name(token))) return nullptr;
  const std::shared_ptr<SharedSegment> segment(
      new SharedSegment(ranks, open(path.c_str(), O_RDWR | O_CLOEXEC)));
  segment->close_descriptor();
  return segment->memory_ != MAP_FAILED ? segment : nullptr;
}

std::string SharedSegment::path() const {
  return join_text("/proc/", getpid(), "/fd/", descriptor_);
}

void SharedSegment::close_descriptor() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

std::unique_ptr<Exchange> SharedSegment::exchange_for(int rank, Watch watch) {
  return std::make_unique<RankExchange>(shared_from_this(), rank, std::move(watch));
}

}  // namespace hornbeam
