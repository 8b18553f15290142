#include "train/rows/sorted_rows.h"

#include "math/exact_sum.h"
#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// Absent values count as 1.
std::vector<float> gather_to_host(const Context& context, const RowShare& share,
                                  const float* mine) {
  std::vector<float> values(share.rows(), 1);
  if (mine != nullptr) context.memory().copy(values.data(), mine, values.size() * sizeof(float));
  return share.gather_in_order<float>(context.group, values);
}

}  // namespace

RowFields gather_fields(const Context& context, const RowShare& share, const RowFields& fields) {
  check_sortable(share.global_rows());
  RowFields all = fields;
  all.label_columns = label_columns_of(context, fields);
  if (context.group.size() == 1) return all;
  all = {share.global_rows(), all.label_columns};
  std::vector<float> labels;
  for (int32_t column = 0; column < all.label_columns; ++column) {
    const auto plane = gather_to_host(context, share, label_plane(fields, column));
    labels.insert(labels.end(), plane.begin(), plane.end());
  }
  all.labels = Buffer<float>::from_host(context.memory(), labels);
  if (context.group.max_of(fields.weights.size()) > 0) {
    gather_plane(context, share, fields.weights.data(), all.weights);
  }
  return all;
}

const float* gather_plane(const Context& context, const RowShare& share, const float* mine,
                          Buffer<float>& storage) {
  if (context.group.size() == 1) return mine;
  storage = Buffer<float>::from_host(context.memory(), gather_to_host(context, share, mine));
  return storage.data();
}

void check_sortable(int64_t rows) {
  if (rows > INT32_MAX) {
    throw InputError("this objective or metric sorts the rows, and takes at most ", INT32_MAX,
                     " of them, not ", rows);
  }
}

int64_t count_weighted(Arrays& arrays, const RowFields& fields) {
  if (fields.weights.empty()) return fields.rows;
  return static_cast<int64_t>(
      arrays.sum(WeightTerms{fields.weights.data(), true}, fields.rows).value());
}

}  // namespace hornbeam
