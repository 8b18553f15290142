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
// tree's columns, and gets the whole sums of those alone.
class HistogramReducer final : public HistogramSink {
 public:
  explicit HistogramReducer(Communicator& group);
  ~HistogramReducer() override;

  // Deals neighbouring columns out, about as many bins to each rank, and returns this rank's.
  std::span<const int32_t> use_columns(const Binning& binning, std::span<const int32_t> columns);

  // Starts a wave. Each pointer is to the cells of one plane of one node.
  void expect(std::vector<GradientSum*> histograms);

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

  void open_packets(int64_t step);
  void write_packets(const Threads& threads);
  void add_up_everywhere();

  Communicator& group_;
  std::vector<Run> runs_;
  std::vector<std::vector<Block>> blocks_;        // by owner
  std::vector<GradientSum*> histograms_;          // of the wave
  std::vector<uint8_t> taken_;                    // by histogram
  int64_t steps_ = 0;                             // that the wave needs; 0 without an Exchange
  std::vector<std::unique_ptr<Packet>> packets_;  // of the step, by owner
};

}  // namespace hornbeam
