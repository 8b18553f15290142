#pragma once

#include "data/stored_page.h"
#include "devices/environment.h"

namespace hornbeam {

// Where a matrix that may be larger than memory keeps its pages, and within what limits.
struct Paging {
  std::shared_ptr<Budget> budget;  // null for a matrix that lies in memory
  std::filesystem::path directory;

  // Shares the reference's budget if it has one and `limits` set none. If they set only one, the
  // reference gives the other.
  static Paging within(MemoryLimits limits, const Paging& reference = {});

  // Null for a matrix that lies in memory.
  std::shared_ptr<BlockFile> new_cache(const Environment& environment) const;

  // Both refuse a limit that is too small to train on the data, naming one that will do. The first
  // does so early, but only if the batch tells as much as the binning would.
  void require_room_for(const Table& batch, int32_t max_bin) const;
  void require_room_for(const Binning& binning) const;
};

// A copy that the current budget does not count, for what is handed to the user.
Buffer<float> outside_budget(const Buffer<float>& values, Memory& memory);

}  // namespace hornbeam
