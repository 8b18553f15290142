#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/threads.h"
#include "compute/value_sample.h"

namespace hornbeam {

// The rows that bins are first chosen from, kept during a pass that does not yet know how many rows
// there are. That saves an iterator a pass. The more rows, the lower the draw that a row needs, so
// those that the end wants are among those that any earlier count did.
class EarlySample {
 public:
  using DrawsFor = std::function<int64_t(int64_t rows)>;
  using Visit = std::function<void(const Batch&, const float* weights)>;

  EarlySample(RowSampling rows, DrawsFor draws_for, int threads);

  // The next rows, in the columns of the first. Their dictionaries may differ, since a column that
  // has one is only sampled for how often it is present.
  void add(const Table& table);

  // A plan that takes from all the rows of read() what `plan` takes from the data, if there is one.
  std::optional<SamplePlan> plan_like(SamplePlan plan) const;

  // Visits the rows, on the host. `weights` is null, or has those of all the data's rows there.
  void read(const float* weights, const Visit& visit);

 private:
  void add_batch(const Batch& batch);
  void make_room(int64_t entries);
  void drop_unwanted();

  RowSampling sampling_;
  DrawsFor draws_for_;
  Threads threads_;
  int64_t seen_ = 0;
  int32_t width_ = 0;
  bool sparse_ = false;
  bool met_gpu_ = false;
  bool met_dictionary_ = false;
  bool met_bare_codes_ = false;
  size_t rows_after_dropping_ = 0;
  std::vector<int64_t> numbers_;    // of the rows, in the data
  std::vector<int64_t> starts_{0};  // of the rows, in the arrays below
  Buffer<float> values_;
  Buffer<int32_t> columns_;  // if sparse
};

}  // namespace hornbeam
