#include <numeric>

#include "capi/calls.h"
#include "capi/data.h"

namespace hornbeam::capi {
namespace {

class CallbackGroup final : public Communicator {
 public:
  explicit CallbackGroup(const hornbeam_communicator& calls) : calls_(calls) {
    if (calls.rank < 0 || calls.rank >= calls.ranks) {
      throw InputError("a communicator cannot have rank ", calls.rank, " of ", calls.ranks);
    }
    required(calls.sum, "the communicator's sum");
    required(calls.max, "the communicator's max");
    required(calls.gather, "the communicator's gather");
  }

  int rank() const override { return calls_.rank; }
  int size() const override { return calls_.ranks; }
  void sum(std::span<int64_t> values) override { reduce("sum", calls_.sum, values); }
  void max(std::span<int64_t> values) override { reduce("max", calls_.max, values); }

  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    std::vector<int64_t> lengths(size());
    lengths[rank()] = std::ssize(mine);
    sum(lengths);
    if (lengths[rank()] != std::ssize(mine)) {
      throw InputError("the communicator's sum is wrong, or two workers have rank ", rank());
    }
    std::vector<std::byte> all(std::accumulate(lengths.begin(), lengths.end(), int64_t{0}));
    if (all.empty()) return all;
    call_back("gather", calls_.gather, calls_.context, mine.data(), all.data(), lengths.data());
    return all;
  }

  bool is_same(const CallbackGroup& other) const {
    return calls_.context == other.calls_.context && calls_.sum == other.calls_.sum &&
           rank() == other.rank() && size() == other.size();
  }

 private:
  void reduce(const char* name, hornbeam_reduce_callback callback,
              std::span<int64_t> values) const {
    if (!values.empty()) call_back(name, callback, calls_.context, values.data(), values.size());
  }

  hornbeam_communicator calls_;
};

}  // namespace

std::shared_ptr<Communicator> group_from(const hornbeam_communicator& communicator) {
  return std::make_shared<CallbackGroup>(options_from(&communicator));
}

bool is_same_group(const Communicator* first, const Communicator* second) {
  if (first == nullptr || second == nullptr) return first == second;
  return static_cast<const CallbackGroup*>(first)->is_same(
      *static_cast<const CallbackGroup*>(second));
}

}  // namespace hornbeam::capi
