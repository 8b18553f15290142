#include "compute/array_kernel.h"
#include "predict/derived_columns.h"

namespace hornbeam {
namespace {

class CombinedValues final : public DerivedKernel {
 public:
  explicit CombinedValues(Buffer<FillCombinations::Column> columns)
      : columns_(std::move(columns)) {}

  void compute(Arrays& arrays, Tiled<float> tiles, int64_t rows) const override {
    arrays.run(FillCombinations{columns_.data(), rows, tiles}, columns_.size() * rows);
  }
  void compute(std::span<float> row) const override {
    for (const FillCombinations::Column& column : std::span(columns_.data(), columns_.size()))
      row[column.index] = column.rule.of([&](int32_t at) { return row[column.sources[at]]; });
  }

 private:
  Buffer<FillCombinations::Column> columns_;
};

}  // namespace

std::unique_ptr<const DerivedKernel> make_combined_values(Memory& memory, const Model& model,
                                                          const ColumnsInUse& in_use) {
  std::vector<FillCombinations::Column> columns;
  const TreeColumns origins(model);
  for (const int32_t column : in_use.derived) {
    const Derivation& derivation = *origins.origin_of(column).derivation;
    const auto* rule = std::get_if<Combination>(&derivation.rule);
    if (rule == nullptr) continue;
    columns.push_back({*rule, {}, in_use.index_of[column]});
    std::ranges::transform(derivation.sources, columns.back().sources,
                           [&](int32_t source) { return in_use.index_of[source]; });
  }
  if (columns.empty()) return nullptr;
  return std::make_unique<const CombinedValues>(
      Buffer<FillCombinations::Column>::from_host(memory, columns));
}

}  // namespace hornbeam
