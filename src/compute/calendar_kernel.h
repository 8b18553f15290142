#pragma once

#include "compute/explain/records.h"
#include "math/calendar.h"

namespace hornbeam {

// Fills in the calendar parts of packed rows from their times, which have been through as_feature.
struct FillCalendarParts {
  struct Column {
    int32_t source;  // these two are indices in a packed row
    int32_t index;
    int32_t part;
  };

  const Column* columns;
  int64_t rows;
  Tiled<float> tiles;

  HB_PORTABLE void operator()(int64_t cell) const {
    const Column column = columns[cell / rows];
    float* row = tiles.of(cell % rows);
    row[column.index * tiles.lanes] =
        as_feature(calendar_part(row[column.source * tiles.lanes], column.part));
  }
};

}  // namespace hornbeam
