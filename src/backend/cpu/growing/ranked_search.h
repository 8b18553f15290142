#pragma once

#include <vector>

#include "compute/split_search.h"

namespace hornbeam::cpu {

// Searches categorical columns whose categories are ranked.
class RankedSearch {
 public:
  void search(const NodeSearch& node, int32_t planes, int32_t index, const BinnedColumn& column,
              Split& best);

 private:
  void sort_ends(int32_t each);

  std::vector<RankedCategory> ranked_;
  std::vector<GradientSum> taken_;
};

}  // namespace hornbeam::cpu
