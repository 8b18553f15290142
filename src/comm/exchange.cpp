#include "comm/exchange.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"

namespace hornbeam {
namespace {

using Call = CallHeading::Call;
using Message = Exchange::Message;

// Carries messages of any length, a piece of each in every step.
class Pieces {
 public:
  // With one message, every rank is sent that.
  Pieces(Exchange& exchange, Call call, std::span<const Message> to_each)
      : exchange_(exchange),
        call_(call),
        to_each_(to_each),
        most_bytes_(to_each.size() == 1 ? size_t{1} << 20
                                        : Exchange::kRoom / to_each.size() / 8 * 8) {}

  struct Piece {
    size_t whole_bytes;
    size_t first;  // within the whole
    Message bytes;
  };

  // By sender, the next pieces; none when all have come.
  std::vector<Piece> next() {
    if (first_ >= longest_) return {};
    size_t my_longest = 0;
    for (const Message whole : to_each_) my_longest = std::max(my_longest, whole.size());
    std::vector<Message> messages;
    std::byte* room = exchange_.outbox();
    for (const Message whole : to_each_) {
      const Label label{{call_, std::ssize(whole)}, my_longest};
      const size_t bytes = piece_bytes(whole.size());
      std::memcpy(room, &label, sizeof label);
      if (bytes > 0) std::memcpy(room + sizeof label, &whole[first_], bytes);
      room += messages.emplace_back(room, sizeof label + bytes).size();
    }
    messages.resize(exchange_.size(), Message(messages.front()));
    if (exchange_.size() > 1) messages = exchange_.step(messages);
    std::vector<Piece> pieces;
    for (int sender = 0; sender < exchange_.size(); ++sender) {
      const Message message = messages[sender];
      const size_t whole_bytes = CallHeading::read(exchange_, sender, message, call_).length;
      if (message.size() != sizeof(Label) + piece_bytes(whole_bytes)) {
        refuse_different_calls(exchange_.rank(), sender);
      }
      const auto label = value_at<Label>(message.data(), 0);
      longest_ = std::max(longest_, label.longest);
      pieces.push_back({whole_bytes, first_, message.subspan(sizeof label)});
    }
    first_ += most_bytes_;
    return pieces;
  }

  std::vector<std::byte> join() {
    std::vector<Piece> pieces = next();
    std::vector<size_t> starts{0};
    for (const Piece& piece : pieces) starts.push_back(starts.back() + piece.whole_bytes);
    std::vector<std::byte> all(starts.back());
    for (; !pieces.empty(); pieces = next()) {
      for (int sender = 0; sender < exchange_.size(); ++sender) {
        const Piece& piece = pieces[sender];
        if (piece.whole_bytes != starts[sender + 1] - starts[sender]) {
          refuse_different_calls(exchange_.rank(), sender);
        }
        if (!piece.bytes.empty())
          std::ranges::copy(piece.bytes, &all[starts[sender] + piece.first]);
      }
    }
    return all;
  }

 private:
  struct Label {
    CallHeading heading;
    size_t longest;  // of the sender's messages, so that all ranks take equally many steps
  };

  size_t piece_bytes(size_t whole_bytes) const {
    return std::min(most_bytes_, whole_bytes - std::min(first_, whole_bytes));
  }

  Exchange& exchange_;
  Call call_;
  std::span<const Message> to_each_;
  size_t most_bytes_;
  size_t first_ = 0;
  size_t longest_ = 1;
};

class ExchangingGroup final : public Communicator {
 public:
  explicit ExchangingGroup(std::unique_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}

  int rank() const override { return exchange_->rank(); }
  int size() const override { return exchange_->size(); }
  Exchange* exchange() override { return exchange_.get(); }

  void sum(std::span<int64_t> values) override { combine(Call::kSum, values, std::plus<>()); }

  void max(std::span<int64_t> values) override {
    combine(Call::kMax, values, [](int64_t a, int64_t b) { return std::max(a, b); });
  }

  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    return Pieces(*exchange_, Call::kGather, {&mine, 1}).join();
  }

 private:
  template <class Operation>
  void combine(Call call, std::span<int64_t> values, Operation operation) {
    const Message mine = std::as_bytes(values);
    Pieces carrier(*exchange_, call, {&mine, 1});
    for (auto pieces = carrier.next(); !pieces.empty(); pieces = carrier.next()) {
      for (int other = 0; other < size(); ++other) {
        if (pieces[other].whole_bytes != mine.size()) refuse_different_calls(rank(), other);
        if (other == rank()) continue;
        const Message theirs = pieces[other].bytes;
        int64_t* own = values.data() + pieces[other].first / sizeof(int64_t);
        for (size_t at = 0; at < theirs.size() / sizeof(int64_t); ++at) {
          own[at] = operation(own[at], value_at<int64_t>(theirs.data(), at));
        }
      }
    }
  }

  std::unique_ptr<Exchange> exchange_;
};

}  // namespace

CallHeading CallHeading::read(const Exchange& exchange, int sender, Exchange::Message message,
                              Call call) {
  CallHeading heading{call, -1};
  if (message.size() >= sizeof heading) heading = value_at<CallHeading>(message.data(), 0);
  if (heading.call != call || heading.length < 0) refuse_different_calls(exchange.rank(), sender);
  return heading;
}

void refuse_different_calls(int rank, int other) {
  throw Error("workers ", std::min(rank, other), " and ", std::max(rank, other),
              " made different calls: all workers need the same parameters, evaluation sets and "
              "callbacks");
}

std::vector<std::byte> deal_bytes(Exchange& exchange, std::span<const Message> to_each) {
  return Pieces(exchange, Call::kDeal, to_each).join();
}

std::unique_ptr<Communicator> group_over(std::unique_ptr<Exchange> exchange) {
  return std::make_unique<ExchangingGroup>(std::move(exchange));
}

}  // namespace hornbeam
