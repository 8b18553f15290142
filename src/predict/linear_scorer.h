#pragma once

#include "predict/predictor.h"

namespace hornbeam {

// Throws an InputError for binned rows, which have lost the values that a linear model needs.
const Table& values_for_linear_model(Rows rows);

// A linear model's weights, ready for data of one schema on one device.
class LinearScorer {
 public:
  LinearScorer(Memory& memory, const Model& model, const Translation& to_data);

  // Adds the biases and the weighted values to `margins`, a plane per output.
  void add_to(Arrays& arrays, Rows rows, float* margins) const;

  // The same for one row, if the weights lie on the host.
  void add_to_row(const float* row, float* margins) const;

 private:
  int32_t columns_ = 0;    // of the data, up to the last that has a weight
  Buffer<int32_t> used_;   // those that have one, in the model's order
  Buffer<float> weights_;  // a plane of columns_ for each output
  std::vector<float> biases_;
};

}  // namespace hornbeam
