#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/threads.h"
#include "comm/communicator.h"
#include "compute/tree_builder.h"
#include "data/binning.h"

namespace hornbeam {

inline std::span<int64_t> as_integers(std::span<GradientSum> sums) {
  return {reinterpret_cast<int64_t*>(sums.data()), 2 * sums.size()};
}

// Adds up the ranks' histograms, on the host. It is a reduce-scatter: each rank owns some of the
// tree's columns, and gets the whole sums of those alone. A small wave may instead go to all ranks,
// which then need not tell each other their best splits.
class HistogramReducer final : public HistogramSink {
 public:
  // Collective.
  explicit HistogramReducer(Communicator& group);
  ~HistogramReducer() override;

  // Deals neighbouring columns out, about as many bins to each rank, and returns this rank's.
  std::span<const int32_t> use_columns(const Binning& binning, std::span<const int32_t> columns);

  // Whether sending this many histograms to all ranks takes less time than the call that it saves.
  bool is_worth_sending_to_all(int64_t histograms) const;

  // Starts a wave. Each pointer is to the cells of one plane of one node. `totals` travel with
  // them, and are added up on every rank.
  void expect(std::vector<GradientSum*> histograms, bool to_all, std::span<GradientSum> totals);

  bool is_open() const override { return steps_ == 1; }
  void take(GradientSum* slot, const GradientSum* cells) override;

  // Collective.
  void add_up(const Threads& threads);

 private:
  class Packet;

  // Consecutive bins of a column.
  struct Run {
    int32_t first_cell;
    int32_t cells;
  };

  // Some runs of one owner, which travel in one form.
  struct Block {
    int32_t first_run;
    int32_t end_run;
    int32_t cells;
  };

  bool keeps(int packet) const { return to_all_ || packet == group_.rank(); }
  bool sends(int packet) const { return to_all_ || packet != group_.rank(); }
  bool carries_totals() const { return steps_ == 1; }
  void open_packets(int64_t step);
  void write_packets(const Threads& threads);
  void add_up_everywhere();

  Communicator& group_;
  int64_t call_nanoseconds_;
  int64_t bins_ = 0;  // of the tree's columns
  bool to_all_ = false;
  std::span<int64_t> totals_;
  std::vector<Run> runs_;
  std::vector<Block> all_blocks_;
  std::vector<std::vector<Block>> blocks_;        // by owner
  std::vector<GradientSum*> histograms_;          // of the wave
  std::vector<uint8_t> taken_;                    // by histogram
  int64_t steps_ = 0;                             // that the wave needs; 0 without an Exchange
  std::vector<std::unique_ptr<Packet>> packets_;  // of the step: by owner, or one for all
};

}  // namespace hornbeam
