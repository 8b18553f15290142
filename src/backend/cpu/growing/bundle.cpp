#include "backend/cpu/growing/bundle.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hornbeam::cpu {

Bundle::Bundle(int32_t index, const BinnedColumn& column)
    : tuples_(column.bins + 1), members_{{index, column.first_cell, column.bins}} {
  std::iota(members_[0].codes.begin(), members_[0].codes.end(), 0);
}

bool Bundle::absorb(const Machine& machine, int32_t index, const BinnedColumn& column,
                    const uint8_t* codes, std::span<uint8_t> tuples, int32_t most_tuples) {
  constexpr int64_t kGrain = 1 << 15;
  const size_t pairs = size_t{kByteCodes} * (column.bins + 1);
  std::vector<std::vector<uint8_t>> seen(machine.threads.count());
  machine.threads.run_ranges(std::ssize(tuples), kGrain, [&](int64_t begin, int64_t end, int own) {
    seen[own].resize(pairs);
    [begin, end, codes, old = tuples.data(), marks = seen[own].data()] {
      for (int64_t row = begin; row < end; ++row) marks[codes[row] * kByteCodes + old[row]] = 1;
    }();
  });
  std::vector<uint8_t> numbers(pairs);
  numbers[0] = 1;
  for (const std::vector<uint8_t>& marks : seen) {
    std::transform(marks.begin(), marks.end(), numbers.begin(), numbers.begin(), std::bit_or());
  }
  if (std::ranges::count(numbers, 1) > most_tuples) return false;

  std::array<uint8_t, kByteCodes> previous{};
  Member added{index, column.first_cell, column.bins};
  tuples_ = 0;
  for (size_t pair = 0; pair < pairs; ++pair) {
    if (numbers[pair] == 0) continue;
    previous[tuples_] = static_cast<uint8_t>(pair % kByteCodes);
    added.codes[tuples_] = static_cast<uint8_t>(pair / kByteCodes);
    numbers[pair] = static_cast<uint8_t>(tuples_++);
  }
  for (Member& member : members_) {
    const std::array<uint8_t, kByteCodes> before = member.codes;
    for (int32_t tuple = 0; tuple < tuples_; ++tuple) member.codes[tuple] = before[previous[tuple]];
  }
  members_.push_back(std::move(added));
  machine.threads.run_ranges(std::ssize(tuples), kGrain, [&](int64_t begin, int64_t end, int) {
    [begin, end, codes, own = tuples.data(), next = numbers.data()] {
      for (int64_t row = begin; row < end; ++row)
        own[row] = next[codes[row] * kByteCodes + own[row]];
    }();
  });
  return true;
}

void Bundle::seal() {
  for (Member& member : members_) {
    std::array<int32_t, kByteCodes> counts{};
    for (int32_t tuple = 1; tuple < tuples_; ++tuple) ++counts[member.codes[tuple]];
    member.commonest = static_cast<uint8_t>(std::ranges::max_element(counts) - counts.begin());
    for (int32_t tuple = 1; tuple < tuples_; ++tuple) {
      if (member.codes[tuple] != member.commonest) {
        member.other_tuples.push_back(static_cast<uint8_t>(tuple));
      }
    }
    std::ranges::stable_sort(member.other_tuples, {}, [&](uint8_t t) { return member.codes[t]; });
  }
}

void Bundle::spread(const GradientSum* by_tuple, bool replace, GradientSum* sums,
                    int32_t first_cell) const {
  const GradientSum total = std::accumulate(by_tuple + 1, by_tuple + tuples_, GradientSum{});
  for (const Member& member : members_) {
    GradientSum* cells = sums + (member.first_cell - first_cell);
    if (replace) std::fill_n(cells, member.bins + 1, GradientSum{});
    GradientSum rest = total;
    for (auto next = member.other_tuples.begin(); next != member.other_tuples.end();) {
      const uint8_t code = member.codes[*next];
      GradientSum sum{};
      for (; next != member.other_tuples.end() && member.codes[*next] == code; ++next) {
        sum += by_tuple[*next];
      }
      cells[code] += sum;
      rest = rest - sum;
    }
    cells[member.commonest] += rest;
  }
}

}  // namespace hornbeam::cpu
