#include "predict/linear_scorer.h"

#include "compute/array_kernel.h"
#include "compute/staging.h"
#include "model/tree_columns.h"

namespace hornbeam {

const Table& values_for_linear_model(Rows rows) {
  if (const auto* table = std::get_if<const Table*>(&rows)) return **table;
  throw InputError(
      "gblinear needs the values of the rows, but this matrix keeps only their bins: use a "
      "DMatrix");
}

LinearScorer::LinearScorer(Memory& memory, const Model& model, const Translation& to_data)
    : biases_(model.linear_weights.end() - model.outputs(), model.linear_weights.end()) {
  const auto position_of = [&](int32_t column) {
    return to_data ? to_data->position_of(column) : column;
  };
  std::vector<int32_t> used = ColumnsInUse(model).columns;
  std::erase_if(used, [&](int32_t column) { return position_of(column) < 0; });
  for (const int32_t column : used) columns_ = greater(columns_, position_of(column) + 1);
  const int64_t outputs = model.outputs();
  std::vector<float> weights(columns_ * outputs);
  for (int32_t& column : used) {
    for (int64_t output = 0; output < outputs; ++output) {
      weights[output * columns_ + position_of(column)] =
          model.linear_weights[column * outputs + output];
    }
    column = position_of(column);
  }
  used_ = Buffer<int32_t>::from_host(memory, used);
  weights_ = Buffer<float>::from_host(memory, weights);
}

void LinearScorer::add_to(Arrays& arrays, Rows rows, float* margins) const {
  const Table& table = values_for_linear_model(rows);
  table.for_each_batch([&](const Batch& batch) {
    for_each_part_on(arrays.memory(), batch, [&](const Batch& part, int64_t first) {
      const auto columns = Buffer<ColumnView>::from_host(arrays.memory(), part.columns);
      const BatchView view{part.rows, columns.data(), part.sparse.value_or(SparseView())};
      for (int64_t output = 0; output < std::ssize(biases_); ++output) {
        arrays.run(
            AddLinearTerms{view, used_.data(), used_.size(), weights_.data() + output * columns_,
                           columns_, biases_[output], margins + output * table.rows() + first},
            part.rows);
      }
      arrays.memory().synchronize();  // the part may not outlive this call
    });
    margins += batch.rows;
  });
}

// The sum is that of AddLinearTerms, term by term.
void LinearScorer::add_to_row(const float* row, float* margins) const {
  for (int64_t output = 0; output < std::ssize(biases_); ++output) {
    double sum = biases_[output];
    for (const int32_t column : std::span(used_.data(), used_.size())) {
      if (is_missing(row[column])) continue;
      sum += static_cast<double>(as_feature(row[column])) *
             weights_.data()[output * columns_ + column];
    }
    margins[output] = static_cast<float>(margins[output] + sum);
  }
}

}  // namespace hornbeam
