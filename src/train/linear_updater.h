#pragma once

#include "compute/context.h"
#include "compute/linear_kernels.h"
#include "params/params.h"
#include "predict/predictor.h"

namespace hornbeam {

// Trains a linear model by coordinate descent with an elastic net penalty, as in Friedman, Hastie
// and Tibshirani (2010). Columns take turns and every sum is exact, so the weights do not depend on
// threads, devices or ranks. Both calls are collective.
class LinearUpdater {
 public:
  // Copies the rows, column by column.
  LinearUpdater(const Context& context, const Model& model, Rows rows, const Translation& to_data,
                const RowFields& fields);

  // The model's weights after one more round. Spends `gradients`, a plane per output.
  std::vector<float> next_weights(const Params& params, const Model& model,
                                  GradientPair* gradients) const;

 private:
  struct Column {
    int32_t number;  // in the model; its number of columns stands for the bias
    ColumnEntries entries;
    int64_t count;
  };
  class Descent;

  Context context_;
  int64_t rows_;
  double total_weight_;
  Buffer<float> values_;
  Buffer<uint32_t> row_numbers_;
  std::vector<Column> columns_;  // those in which some rank has a value, ascending
};

}  // namespace hornbeam
