#pragma once

#include "compute/explain/records.h"
#include "math/kernel_list.h"

namespace hornbeam::cpu {

// Calls note(lane, whether it goes right) for a tile's values. It is PackedNode::goes_right without
// branches, so `note` should vectorise.
template <class Note>
void route_lanes(const PackedNode& test, const float* values, const uint32_t* category_words,
                 const Note& note) {
  if (!test.categorical) {
    HB_INDEPENDENT_LOOP
    for (int lane = 0; lane < kExplainedLanes; ++lane) {
      note(lane, test.goes_right_of_threshold(values[lane]));
    }
    return;
  }
  const uint32_t* set = category_words + bits_as<uint32_t>(test.threshold);
  const auto end = static_cast<float>(set[0]);
  int32_t codes[kExplainedLanes];  // -1 outside the set's range
  uint32_t words[kExplainedLanes];
  for (int lane = 0; lane < kExplainedLanes; ++lane) {
    const float value = values[lane];
    codes[lane] = static_cast<int32_t>(((value >= 0) & (value < end)) ? value : -1.0F);
    words[lane] = set[1];
  }
  if (set[0] > 32) {
    for (int lane = 0; lane < kExplainedLanes; ++lane) words[lane] = set[1 + (codes[lane] >> 5)];
  }
  const uint32_t if_missing = test.missing_right ? 1 : 0;
  HB_INDEPENDENT_LOOP
  for (int lane = 0; lane < kExplainedLanes; ++lane) {
    const uint32_t member = (words[lane] >> (codes[lane] & 31)) & (codes[lane] >= 0 ? 1 : 0);
    note(lane, (is_missing(values[lane]) ? if_missing : member) != 0);
  }
}

}  // namespace hornbeam::cpu
