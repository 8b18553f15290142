#pragma once

#include <cstring>
#include <memory>

#include "base/spin.h"
#include "comm/communicator.h"

namespace hornbeam {

// A way for ranks to send each other bytes, in steps that all of them take together.
class Exchange {
 public:
  using Message = std::span<const std::byte>;

  // An outbox has this much room, and kRoomPerRank more for each rank. Longer work takes several
  // steps, so that no transport's memory grows with the data.
  static constexpr size_t kRoom = size_t{8} << 20;
  static constexpr size_t kRoomPerRank = size_t{8} << 10;

  static size_t outbox_bytes(int ranks) { return kRoom + ranks * kRoomPerRank; }

  Exchange(int rank, int size) : rank_(rank), size_(size) {}
  virtual ~Exchange() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  // For threads that have nothing to do during a step.
  virtual SpinTime spin_time() const { return kUsualSpinTime; }

  // Where the next step's messages are to be written. It is aligned for integers.
  virtual std::byte* outbox() = 0;

  // Sends each rank, this one included, its message, and returns what each has sent to this one.
  // Messages lie in the outbox, and may overlap. Those returned may lie at any address, and hold
  // until the outbox is next asked for.
  virtual std::vector<Message> step(std::span<const Message> to_each) = 0;

 private:
  int rank_;
  int size_;
};

// Reads from a message, which need not be aligned.
template <class T>
T value_at(const std::byte* bytes, size_t index) {
  T value{};
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

// Every message starts with one, so that ranks notice when they have come to different calls.
struct CallHeading {
  enum class Call : int64_t { kSum, kMax, kGather, kDeal, kHistograms };

  Call call;
  int64_t length;

  // Throws unless the sender's message belongs to this call.
  static CallHeading read(const Exchange& exchange, int sender, Exchange::Message message,
                          Call call);
};

[[noreturn]] void refuse_different_calls(int rank, int other);

// Collective. Sends each rank its message, which may be of any length and lie anywhere. Returns
// those sent to this rank, joined in rank order.
std::vector<std::byte> deal_bytes(Exchange& exchange, std::span<const Exchange::Message> to_each);

// The group whose calls all go through `exchange`.
std::unique_ptr<Communicator> group_over(std::unique_ptr<Exchange> exchange);

}  // namespace hornbeam
