#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace hornbeam {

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

  template <class T>
  std::vector<T> gather(std::span<const T> mine) {
    const std::vector<std::byte> bytes = gather_bytes(std::as_bytes(mine));
    std::vector<T> all(bytes.size() / sizeof(T));
    if (!all.empty()) std::memcpy(all.data(), bytes.data(), bytes.size());
    return all;
  }

  int64_t sum_of(int64_t value) {
    sum({&value, 1});
    return value;
  }

  int64_t max_of(int64_t value) {
    max({&value, 1});
    return value;
  }
};

// The group of one.
Communicator& single_process();

}  // namespace hornbeam
