#pragma once

#include <memory>

#include "base/memory.h"
#include "compute/arrays.h"
#include "data/page.h"
#include "data/table.h"

namespace hornbeam {

struct ForestPass;  // compute/packed_forest.h
class TreeBuilder;  // compute/tree_builder.h
class ValueSample;  // compute/value_sample.h
struct SamplePlan;

// The sparse columns of some rows, as in Page. Empty if the binning has none.
struct SparseCodes {
  Buffer<int64_t> row_starts;
  Buffer<uint32_t> cells;
};

class Binner {
 public:
  virtual ~Binner() = default;

  // Writes the batch's dense codes to the page, from `first_row` of it on, and returns the others.
  virtual SparseCodes bin(const Batch& batch, const PageView& page, int64_t first_row) = 0;
};

// The kernels of one device. A back end serves one thread at a time and is cheap to create. All
// batches, pages and pointers given to it lie in its memory, and it outlives what it makes.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual Memory& memory() const = 0;

  // Where the nodes and histograms of a growing tree lie.
  virtual Memory& tree_memory() const { return memory(); }

  virtual Arrays& arrays() = 0;

  // Writes a dense batch's values as planes, NaN where missing.
  virtual void copy_columns(const Batch& batch, float* planes, int64_t plane_stride) = 0;

  virtual std::unique_ptr<ValueSample> make_sample(const SamplePlan& plan) = 0;
  virtual std::unique_ptr<Binner> make_binner(std::shared_ptr<const Binning> binning) = 0;
  virtual std::unique_ptr<TreeBuilder> make_tree_builder(const BinnedMatrix& matrix) = 0;

  // How many builders are worth using at once for this many trees, through
  // Memory::run_side_by_side.
  virtual int64_t trees_at_once(const BinnedMatrix& /*matrix*/, int64_t /*trees*/) const {
    return 1;
  }

  // A back end with this one's memory, for one of that many builders. Null if they all use this
  // one.
  virtual std::unique_ptr<Backend> share_for(int /*trees*/) const { return nullptr; }

  virtual void predict(const ForestPass& pass, const Batch& batch) = 0;
  virtual void predict(const ForestPass& pass, const BinnedMatrix& matrix, const Page& page) = 0;
};

}  // namespace hornbeam
