#pragma once

#include <memory>
#include <vector>

#include "compute/value_sample.h"
#include "data/block_file.h"

namespace hornbeam {

// A sample that is too large for the current Budget. It is collected in one pass, waits in a file,
// and is given back in parts of some columns each.
class SpilledSample {
 public:
  // `collector` is empty, and follows the plan.
  SpilledSample(std::unique_ptr<ValueSample> collector, const SamplePlan& plan, int64_t parts);

  // As ValueSample::add.
  void add(const Batch& batch, int64_t first_global_row, const float* weights);

  // -1 for a column that the plan does not want.
  int64_t part_of(int32_t column) const { return part_of_column_[column]; }

  void add_part_to(ValueSample& sample, int64_t part);

 private:
  void write_collected();

  std::unique_ptr<ValueSample> collector_;
  int64_t most_collected_ = 0;  // the values that the collector has been shown
  std::vector<int64_t> part_of_column_;
  std::shared_ptr<BlockFile> file_;
  std::vector<std::vector<Block>> blocks_;  // by part
};

}  // namespace hornbeam
