#include "compute/array_kernel.h"
#include "predict/derived_columns.h"

namespace hornbeam {
namespace {

class CalendarColumns final : public DerivedKernel {
 public:
  explicit CalendarColumns(Buffer<FillCalendarParts::Column> columns)
      : columns_(std::move(columns)) {}

  void compute(Arrays& arrays, Tiled<float> tiles, int64_t rows) const override {
    arrays.run(FillCalendarParts{columns_.data(), rows, tiles}, columns_.size() * rows);
  }
  void compute(std::span<float> row) const override {
    const FillCalendarParts fill{columns_.data(), 1, {row.data(), std::ssize(row), 1}};
    for (int64_t column = 0; column < columns_.size(); ++column) fill(column);
  }

 private:
  Buffer<FillCalendarParts::Column> columns_;
};

}  // namespace

std::unique_ptr<const DerivedKernel> make_calendar_columns(Memory& memory, const Model& model,
                                                           const ColumnsInUse& in_use) {
  std::vector<FillCalendarParts::Column> columns;
  const TreeColumns origins(model);
  for (const int32_t column : in_use.derived) {
    const auto [derivation, part] = origins.origin_of(column);
    if (!std::holds_alternative<CalendarParts>(derivation->rule)) continue;
    columns.push_back({in_use.index_of[derivation->sources[0]], in_use.index_of[column], part});
  }
  if (columns.empty()) return nullptr;
  return std::make_unique<const CalendarColumns>(
      Buffer<FillCalendarParts::Column>::from_host(memory, columns));
}

}  // namespace hornbeam
