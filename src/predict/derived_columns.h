#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "compute/arrays.h"
#include "compute/explain/records.h"
#include "predict/word_columns.h"

namespace hornbeam {

// Computes the derived columns of one kind that a model's trees read. Rows are packed as in
// ColumnsInUse, and already hold their values of the schema's columns, from as_feature. It fills in
// its own columns, in the same form. Immutable, so threads may share it.
class DerivedKernel {
 public:
  virtual ~DerivedKernel() = default;

  virtual void compute(Arrays& arrays, Tiled<float> tiles, int64_t rows) const = 0;
  // For a kernel on the host. It allocates nothing.
  virtual void compute(std::span<float> row) const = 0;
};

// Each kind has a function that makes its kernel, or null if the trees read no column of that kind.
std::unique_ptr<const DerivedKernel> make_statistic_index(Memory& memory, const Model& model,
                                                          const ColumnsInUse& in_use);
std::unique_ptr<const DerivedKernel> make_calendar_columns(Memory& memory, const Model& model,
                                                           const ColumnsInUse& in_use);
std::unique_ptr<const DerivedKernel> make_combined_values(Memory& memory, const Model& model,
                                                          const ColumnsInUse& in_use);

// Computes the derived columns of every kind on one device, but for words, which a RowReader reads.
class DerivedColumns {
 public:
  DerivedColumns(Memory& memory, const Model& model) : in_use_(model), words_(model, in_use_) {
    for (const auto make : {make_statistic_index, make_calendar_columns, make_combined_values}) {
      if (auto kernel = make(memory, model, in_use_)) kernels_.push_back(std::move(kernel));
    }
  }

  const ColumnsInUse& in_use() const { return in_use_; }
  const WordColumns& words() const { return words_; }

  void compute(Arrays& arrays, Tiled<float> tiles, int64_t rows) const {
    for (const auto& kernel : kernels_) kernel->compute(arrays, tiles, rows);
  }
  void compute(std::span<float> row) const {
    for (const auto& kernel : kernels_) kernel->compute(row);
  }

 private:
  ColumnsInUse in_use_;
  WordColumns words_;
  std::vector<std::unique_ptr<const DerivedKernel>> kernels_;
};

}  // namespace hornbeam
