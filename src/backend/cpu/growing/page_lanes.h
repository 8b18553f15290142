#pragma once

#include <memory>
#include <vector>

#include "backend/cpu/growing/bundle.h"
#include "data/page.h"

// lane: a byte for each row, which holds one byte column or a bundle of them. Lanes lie in blocks,
//       as a page's byte columns do.
namespace hornbeam::cpu {

struct Lane {
  int32_t column;                        // the first, if it is a bundle
  std::shared_ptr<const Bundle> bundle;  // null for a single column

  std::vector<int32_t> columns() const;
};

struct LaneLayout {
  // A lane for each byte column, as pages store them.
  explicit LaneLayout(const Binning& binning);
  LaneLayout(const Binning& binning, std::vector<Lane> lanes);

  int32_t lane_of(const BinnedColumn& column) const { return numbers[column.offset + column.byte]; }

  std::vector<Lane> lanes;
  std::vector<int32_t> numbers;
};

// Every `step` bytes from `first` on.
struct ByteRows {
  const uint8_t* first;
  size_t step;
};

// The byte columns of one page, as training reads them: the page itself or, if bundles save much
// work, a narrower copy.
class PageLanes {
 public:
  // Makes copies only if `may_copy`. `room` is null, or holds the page's copy by column.
  PageLanes(const Machine& machine, const Binning& binning, const Page& page,
            std::shared_ptr<const LaneLayout> plain, bool may_copy, uint8_t* room);

  // Copies the lanes of a tree's columns together, if they are few among many.
  void use_columns(const Machine& machine, const Binning& binning,
                   std::span<const int32_t> tree_columns);

  const LaneLayout& layout() const { return *in_use().layout; }

  // The rows of the block that starts with this lane.
  ByteRows block(int32_t first_lane) const { return block_of(in_use(), first_lane); }

  ByteRows lane(int32_t number) const;
  bool has_copy_by_lane() const { return by_lane_ != nullptr; }

  // The codes of a column of shorts, from the copy by column if it has them.
  ByteRows shorts(const BinnedColumn& column) const;

 private:
  struct Blocks {
    std::shared_ptr<const LaneLayout> layout;
    Buffer<uint8_t> copy;  // empty if the page serves
  };

  const Blocks& in_use() const { return sampled_.layout ? sampled_ : all_; }
  ByteRows block_of(const Blocks& blocks, int32_t first_lane) const;
  ByteRows lane_within(const Blocks& blocks, int32_t number) const;
  bool bundle(const Machine& machine, const Binning& binning);
  void copy_by_row(const Machine& machine, std::span<const ByteRows> lanes, Blocks& into) const;
  void copy_by_lane(const Machine& machine);
  void copy_shorts(const Machine& machine, const Binning& binning, uint8_t* room);

  const Page& page_;
  Blocks all_;
  Blocks sampled_;                     // has no layout unless it is in use
  std::vector<int32_t> sampled_from_;  // each sampled lane's number among all
  uint8_t* by_lane_;                   // may be null
  Buffer<uint8_t> own_room_;
  const uint8_t* copied_shorts_ = nullptr;  // the start of the whole copy by column
};

}  // namespace hornbeam::cpu
