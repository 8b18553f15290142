#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/cpu/machine.h"
#include "data/binning.h"
#include "math/gradient.h"

namespace hornbeam::cpu {

// Byte columns whose codes occur in so few combinations that one byte, the tuple, numbers them all:
// one-hot columns, or a few with few values. One update then serves all their histograms. In tuple
// 0 every column is missing.
class Bundle {
 public:
  struct Member {
    int32_t column;
    int32_t first_cell;
    int32_t bins;
    std::array<uint8_t, kByteCodes> codes{};  // by tuple
    uint8_t commonest = 0;                    // among the tuples
    std::vector<uint8_t> other_tuples;        // those with another code, but for tuple 0
  };

  // The column alone, whose codes are the tuples.
  Bundle(int32_t index, const BinnedColumn& column);

  // Takes in a column and renumbers the rows' `tuples`, unless that needs over `most_tuples`.
  bool absorb(const Machine& machine, int32_t index, const BinnedColumn& column,
              const uint8_t* codes, std::span<uint8_t> tuples, int32_t most_tuples);

  // Call once, after the last column.
  void seal();

  int32_t tuples() const { return tuples_; }
  std::span<const Member> members() const { return members_; }

  // Adds the sums of the tuples to the members' cells, or replaces those. `sums` starts at
  // `first_cell`.
  void spread(const GradientSum* by_tuple, bool replace, GradientSum* sums,
              int32_t first_cell) const;

 private:
  int32_t tuples_;
  std::vector<Member> members_;
};

}  // namespace hornbeam::cpu
