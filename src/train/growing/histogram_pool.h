#pragma once

#include <span>
#include <vector>

#include "comm/communicator.h"
#include "math/gradient.h"

namespace hornbeam {

// Adds cells on the host up over the ranks. Most sums are small, so that in a long message a cell
// usually travels as one word.
class HistogramPool {
 public:
  // Collective. The ranks' runs have equal lengths.
  void add_up(Communicator& group, std::span<const std::span<GradientSum>> runs);

 private:
  std::vector<int64_t> bounds_;  // by block: what no sum of its cells over the ranks exceeds
  std::vector<int64_t> message_;
};

}  // namespace hornbeam
