#pragma once

#include <array>
#include <vector>

#include "backend/cpu/cpu_backend.h"

namespace hornbeam::cpu {

// Room for one row's values, and for at least one. Up to kColumnsOnStack take no allocation. More
// lie in an array that the thread keeps for each `User`, so one user may hold only one at a time.
template <class User>
class RowScratch {
 public:
  explicit RowScratch(size_t count) {  // NOLINT(*-member-init)
    if (count <= few_.size()) return;
    thread_local std::vector<float> many;
    many.resize(greater(many.size(), count));
    many_ = many.data();
  }

  float* data() { return many_ != nullptr ? many_ : few_.data(); }

 private:
  std::array<float, kColumnsOnStack> few_;
  float* many_ = nullptr;
};

}  // namespace hornbeam::cpu
