#pragma once

#include <span>
#include <vector>

#include "predict/column_walker.h"
#include "predict/predictor.h"
#include "train/objective.h"
#include "train/tree_totals.h"

namespace hornbeam {

// One matrix's margins under a model that grows. They always equal, bit for bit, what scoring the
// rows from scratch would give, so training that is resumed goes on as if it had never stopped.
// The owner calls forget() when the model changes other than by gaining trees or tree weights.
class MarginCache {
 public:
  // `fields` lie in the back end's memory, and the back end can read `rows`. With a `walker`, other
  // ranks hold some of the data's columns, and calls that score trees are collective.
  MarginCache(Backend& backend, StoredRows rows, RowFields fields, Translation to_data,
              std::unique_ptr<const ColumnWalker> walker = nullptr);

  const RowFields& fields() const { return fields_; }

  const Translation& to_data() const { return to_data_; }
  Rows rows() const { return borrow(rows_); }

  // A plane per output, valid until the next call. Scores only trees that it has not seen.
  float* margins(const Model& model, const Objective& objective);

  // What training and evaluation see: the margins without the `dropped` trees, whose numbers
  // ascend. Under dropout they come from TreeTotals, which takes `shrink`, and round otherwise than
  // margins().
  float* margins_without(const Model& model, const Objective& objective,
                         std::span<const int32_t> dropped = {}, float shrink = 1);

  // Notes that the caller has added the model's newest trees to margins() itself.
  void mark_current(const Model& model);

  void forget();

  // The leaf that each row reaches in `tree`, which is in the model's terms.
  void leaves_in(const Tree& tree, float* leaves);

 private:
  static constexpr int64_t kNothing = -1;

  void restart(std::vector<float> intercept);
  bool has_weights_of(const Model& model) const;
  Rows rows_for_a_pass();

  Backend& backend_;
  StoredRows rows_;
  RowFields fields_;
  Translation to_data_;
  std::unique_ptr<const ColumnWalker> walker_;
  Buffer<float> margins_;
  std::vector<float> intercept_;
  int64_t scored_trees_ = kNothing;  // for a linear model, rounds
  std::vector<float> scored_weights_;
  TreeTotals totals_;
  int64_t passes_ = 0;
};

}  // namespace hornbeam
