#pragma once

#include <functional>

#include "base/orders.h"
#include "matrix/matrix.h"

// Decides which rows validate a model. Rows that belong together stay on one side: those of a
// query, and copies of one row. The rest of this file calls such rows a unit.
namespace hornbeam {

struct Fold {
  std::vector<int64_t> training;
  std::vector<int64_t> held_out;
};

// Deals rows that lie in memory into the folds of `cv`. For self-tuning see fold_plan.h.
class Splitter {
 public:
  // At random, or with each class's share in each fold. Without a seed the
  // units keep their order. Rows with no copies get the folds that XGBoost gives for the seed.
  Splitter(const MatrixContent& rows, bool stratified, std::optional<uint32_t> seed, int threads);

  Fold fold(int32_t number, int32_t folds) const;

 private:
  std::vector<int32_t> deal(int32_t folds) const;
  std::vector<int32_t> deal_by_class(int32_t folds) const;

  bool is_stratified_;
  std::optional<uint32_t> seed_;
  const char* unit_name_ = "rows";
  std::vector<int64_t> rows_;    // unit after unit
  std::vector<int64_t> starts_;  // of each unit among them, and then their end
  std::vector<int64_t> keys_;    // each unit's class
};

// A matrix of these rows, in which consecutive rows of one query are a query again.
std::unique_ptr<Matrix> matrix_of_fold(const MatrixContent& content, std::span<const int64_t> rows,
                                       const Environment& environment);

// Holds out the same share of each stratum, such as a class, from rows that go by in batches. How
// they are batched plays no part. A pass over the rows takes a fresh copy of the splitter.
class StreamSplitter {
 public:
  // Gives each batch's strata and feature_hashes() to its argument.
  using Visit = std::function<void(std::span<const int64_t>, std::span<const uint64_t>)>;
  using Pass = std::function<void(const Visit&)>;

  // `sizes` counts the units of each stratum, one of which always stays to train on.
  StreamSplitter(std::vector<int64_t> sizes, double share);

  bool is_empty() const;

  // From now on, holds out the rows with the lowest hashes, so that copies stay together. Takes two
  // passes. Returns false, and changes nothing, if that would hold out no row.
  bool split_by_content(const Pass& pass);

  // Whether each row of the next batch is held out. `keys` has the hashes after split_by_content,
  // or each row's query counted from 0. Without keys each row is a unit.
  std::vector<uint8_t> mark(std::span<const int64_t> strata, std::span<const uint64_t> keys);

 private:
  bool is_drawn(int64_t stratum, int64_t unit) const;

  std::vector<int64_t> sizes_;
  std::vector<int64_t> held_out_;
  std::vector<int64_t> seen_;
  std::vector<uint64_t> hash_limits_;
};

}  // namespace hornbeam
