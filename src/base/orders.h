#pragma once

#include <numeric>
#include <vector>

#include "base/random.h"

namespace hornbeam {

template <class Integer = int64_t>
std::vector<Integer> numbers_below(int64_t count) {
  std::vector<Integer> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// The same in a random order.
inline std::vector<int64_t> shuffled_numbers(int64_t count, RandomKey key) {
  std::vector<int64_t> numbers(count);
  for (int64_t next = 0; next < count; ++next) {
    const auto place =
        static_cast<int64_t>(key.child(next).uniform() * static_cast<double>(next + 1));
    numbers[next] = numbers[place];
    numbers[place] = next;
  }
  return numbers;
}

}  // namespace hornbeam
