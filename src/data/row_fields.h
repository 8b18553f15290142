#pragma once

#include <vector>

#include "base/memory.h"
#include "comm/row_share.h"

namespace hornbeam {

// What comes with the rows besides their features. Absent fields are empty. Arrays with several
// columns, here and throughout training, hold one whole column ("plane") after another.
struct RowFields {
  int64_t rows = 0;
  int32_t label_columns = 0;
  Buffer<float> labels;
  Buffer<float> weights;  // one per row; never negative
  int32_t base_margin_columns = 0;
  Buffer<float> base_margins;
  Buffer<float> label_lower_bounds;
  Buffer<float> label_upper_bounds;
  Buffer<int64_t> query_starts;  // each query's first row, then `rows`
  Buffer<float> query_weights;

  // With several ranks: the runs as for RowShare, and the first and the last qid of each of
  // RowShare::runs(). A query ends where a run does. Pieces of neighbouring runs with equal qids
  // are one query; queries that came as group sizes have no qids, and are whole.
  std::vector<RowRun> runs{};
  std::vector<int64_t> boundary_qids{};
  // Set on all ranks or none. It tells sets of fields apart even on a rank that has no rows.
  std::shared_ptr<const void> identity{};

  int64_t queries() const { return query_starts.empty() ? 0 : query_starts.size() - 1; }

  RowFields on(Memory& memory) const {
    RowFields moved = *this;
    for (Buffer<float>* field :
         {&moved.labels, &moved.weights, &moved.base_margins, &moved.label_lower_bounds,
          &moved.label_upper_bounds, &moved.query_weights}) {
      *field = field->on(memory);
    }
    moved.query_starts = query_starts.on(memory);
    return moved;
  }
};

}  // namespace hornbeam
