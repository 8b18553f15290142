#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

namespace hornbeam {

class Exchange;  // comm/exchange.h

template <class T>
std::vector<T> values_in(std::span<const std::byte> bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

// The workers that train one model together. Rows are split over them, as a RowShare tells. Every
// rank makes the same calls in the same order, with host memory.
class Communicator {
 public:
  virtual ~Communicator() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Element-wise and in place.
  virtual void sum(std::span<int64_t> values) = 0;
  virtual void max(std::span<int64_t> values) = 0;

  // Every rank's bytes, joined in rank order.
  virtual std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) = 0;

  // Null if the ranks cannot send each other different messages.
  virtual Exchange* exchange() { return nullptr; }

  template <class T>
  std::vector<T> gather(std::span<const T> mine) {
    return values_in<T>(gather_bytes(std::as_bytes(mine)));
  }

  int64_t sum_of(int64_t value) {
    sum({&value, 1});
    return value;
  }

  int64_t max_of(int64_t value) {
    max({&value, 1});
    return value;
  }
  int64_t min_of(int64_t value) { return -max_of(-value); }
  bool any(bool condition) { return max_of(condition ? 1 : 0) != 0; }
};

// Collective. About how long a call takes that carries next to nothing. All ranks get one answer.
int64_t nanoseconds_per_call(Communicator& group);

// The group of one.
Communicator& single_process();

// Communicators for `size` threads of this process, one each. Once one of them is destroyed, calls
// on the others throw instead of waiting for it.
std::vector<std::unique_ptr<Communicator>> make_thread_group(int size);

}  // namespace hornbeam
