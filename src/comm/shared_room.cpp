#include "comm/shared_room.h"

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

// At the start of the room. Each rank's two desks follow, which it uses in turn: it comes back to
// one only after every rank has arrived at the step between, and so has finished reading it.
struct alignas(4096) Lobby {
  alignas(64) std::atomic<uint32_t> arrivals;  // at all steps so far; it wraps round
  alignas(64) std::atomic<uint32_t> sleepers;
};

// A desk has one of these for each rank, and then the outbox.
struct Envelope {
  size_t offset;
  size_t bytes;
};

size_t desk_bytes(int ranks) { return ranks * sizeof(Envelope) + Exchange::outbox_bytes(ranks); }
size_t room_bytes(int ranks) { return sizeof(Lobby) + 2 * desk_bytes(ranks) * ranks; }
std::string room_name(const std::string& token) { return "hornbeam-" + token; }

}  // namespace

class SharedRoom::Seat final : public Exchange {
 public:
  Seat(std::shared_ptr<SharedRoom> room, int rank, Watch watch)
      : Exchange(rank, room->ranks_),
        room_(std::move(room)),
        lobby_(*reinterpret_cast<Lobby*>(room_->memory_)),
        watch_(std::move(watch)) {}

  // A step waits only for the slowest rank's share of a wave, and needs no core for a network.
  Patience patience() const override { return Patience(3000); }

  std::byte* outbox() override { return outbox_of(rank()); }

  std::vector<Message> step(std::span<const Message> to_each) override {
    if (is_waiting_) throw Error("the workers' last exchange has failed");
    for (int other = 0; other < size(); ++other) {
      envelopes_of(rank())[other] = {static_cast<size_t>(to_each[other].data() - outbox()),
                                     to_each[other].size()};
    }
    is_waiting_ = true;
    meet();
    is_waiting_ = false;
    std::vector<Message> received(size());
    for (int other = 0; other < size(); ++other) {
      const Envelope envelope = envelopes_of(other)[rank()];
      received[other] = {outbox_of(other) + envelope.offset, envelope.bytes};
    }
    ++steps_;
    return received;
  }

 private:
  Envelope* envelopes_of(int owner) const {
    return reinterpret_cast<Envelope*>(room_->memory_ + sizeof(Lobby) +
                                       (2 * owner + steps_ % 2) * desk_bytes(size()));
  }

  std::byte* outbox_of(int owner) const {
    return reinterpret_cast<std::byte*>(envelopes_of(owner) + size());
  }

  void meet() {
    const uint32_t everyone = (steps_ + 1) * size();
    const auto is_full = [&](uint32_t count) {
      return static_cast<int32_t>(count - everyone) >= 0;
    };
    if (is_full(++lobby_.arrivals)) {
      if (lobby_.sleepers > 0) syscall(SYS_futex, &lobby_.arrivals, FUTEX_WAKE, INT_MAX);
      return;
    }
    if (spin_until([&] { return is_full(lobby_.arrivals); }, patience())) return;
    for (uint32_t seen = 0; !is_full(seen = lobby_.arrivals);) {
      constexpr timespec kNap{0, 50'000'000};
      ++lobby_.sleepers;
      syscall(SYS_futex, &lobby_.arrivals, FUTEX_WAIT, seen, &kNap);
      --lobby_.sleepers;
      if (is_full(lobby_.arrivals)) return;
      poll_interrupt();
      const std::optional<int> leaver = watch_();
      if (leaver && !is_full(lobby_.arrivals)) refuse_different_calls(rank(), *leaver);
    }
  }

  std::shared_ptr<SharedRoom> room_;
  Lobby& lobby_;
  Watch watch_;
  uint32_t steps_ = 0;
  bool is_waiting_ = false;  // stays set if the wait throws, since the rank has been counted
};

SharedRoom::SharedRoom(int ranks, int descriptor)
    : ranks_(ranks),
      descriptor_(descriptor),
      bytes_(room_bytes(ranks)),
      memory_(static_cast<std::byte*>(
          mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0))) {}

SharedRoom::~SharedRoom() {
  close_door();
  if (memory_ != MAP_FAILED) munmap(memory_, bytes_);
}

std::shared_ptr<SharedRoom> SharedRoom::create(int ranks, const std::string& token) {
  const int descriptor = memfd_create(room_name(token).c_str(), MFD_CLOEXEC);
  const std::shared_ptr<SharedRoom> room(new SharedRoom(ranks, descriptor));
  const bool is_ready =
      room->memory_ != MAP_FAILED && ftruncate(descriptor, static_cast<off_t>(room->bytes_)) == 0;
  return is_ready ? room : nullptr;
}

std::shared_ptr<SharedRoom> SharedRoom::enter(int ranks, const std::string& token,
                                              const std::string& place) {
  std::error_code absent;
  const std::string target = std::filesystem::read_symlink(place, absent);
  if (!target.starts_with("/memfd:" + room_name(token))) return nullptr;
  const std::shared_ptr<SharedRoom> room(
      new SharedRoom(ranks, open(place.c_str(), O_RDWR | O_CLOEXEC)));
  room->close_door();
  return room->memory_ != MAP_FAILED ? room : nullptr;
}

std::string SharedRoom::place() const { return join_text("/proc/", getpid(), "/fd/", descriptor_); }

void SharedRoom::close_door() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

std::unique_ptr<Exchange> SharedRoom::exchange_for(int rank, Watch watch) {
  return std::make_unique<Seat>(shared_from_this(), rank, std::move(watch));
}

}  // namespace hornbeam
