#pragma once

#include "compute/arrays.h"
#include "compute/statistic_look_up.h"
#include "model/columns_in_use.h"

namespace hornbeam {

// The statistics that a model's trees read, laid out for look-ups in one device's memory. Rows have
// the slots of ColumnsInUse. Immutable, so threads may share it.
class StatisticIndex {
 public:
  StatisticIndex(Memory& memory, const Model& model);

  const ColumnsInUse& in_use() const { return in_use_; }
  bool empty() const { return tables_.empty(); }

  // Fill in the slots of the statistics from those of the columns, whose values have been through
  // as_feature. The second is for an index on the host.
  void look_up(Arrays& arrays, Tiled<float> tiles, int64_t rows) const;
  void look_up(float* row) const;

 private:
  ColumnsInUse in_use_;
  Buffer<float> edges_;
  Buffer<uint32_t> words_;  // of all the tables, so that small ones also lie in huge pages
  Buffer<HashedTable> tables_;
};

}  // namespace hornbeam
