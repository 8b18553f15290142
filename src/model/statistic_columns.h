#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// Says what each column that a model's trees read is made from. It borrows the model.
class StatisticColumns {
 public:
  explicit StatisticColumns(const Model& model) : model_(model), starts_{model.schema.columns} {
    for (const StatisticTable& table : model.statistics) {
      starts_.push_back(starts_.back() + table.width());
    }
  }

  bool is_statistic(int32_t column) const { return column >= starts_.front(); }

  struct Place {
    const StatisticTable& table;
    int32_t position;  // within an entry
  };

  // For a column that is a statistic.
  Place place_of(int32_t column) const;

  // The schema's columns on which this one depends, ascending: itself, or its table's parts.
  std::vector<int32_t> sources_of(int32_t column) const;

 private:
  const Model& model_;
  std::vector<int32_t> starts_;  // each table's first column, then the number of columns
};

}  // namespace hornbeam
