#include "train/rows/sorted_rows.h"

#include "compute/array_kernel.h"
#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// Absent values count as 1.
std::vector<float> gather_to_host(const Context& context, const float* mine, int64_t rows) {
  std::vector<float> values(rows, 1);
  if (mine != nullptr) context.memory().copy(values.data(), mine, values.size() * sizeof(float));
  return context.group.gather<float>(values);
}

}  // namespace

RowFields gather_fields(const Context& context, const RowFields& fields) {
  RowFields all = fields;
  all.label_columns = label_columns_of(context, fields);
  if (context.group.size() == 1) return all;
  all = {context.group.sum_of(fields.rows), all.label_columns};
  std::vector<float> labels;
  for (int32_t column = 0; column < all.label_columns; ++column) {
    const auto plane = gather_to_host(context, label_plane(fields, column), fields.rows);
    labels.insert(labels.end(), plane.begin(), plane.end());
  }
  all.labels = Buffer<float>::from_host(context.memory(), labels);
  if (context.group.max_of(fields.weights.size()) > 0) {
    gather_plane(context, fields.weights.data(), fields.rows, all.weights);
  }
  return all;
}

const float* gather_plane(const Context& context, const float* mine, int64_t rows,
                          Buffer<float>& storage) {
  if (context.group.size() == 1) return mine;
  storage = Buffer<float>::from_host(context.memory(), gather_to_host(context, mine, rows));
  return storage.data();
}

void check_sortable(int64_t rows) {
  if (rows > INT32_MAX) {
    throw InputError("this objective or metric sorts the rows, and takes at most ", INT32_MAX,
                     " of them, not ", rows);
  }
}

void RunningSums::operator()(Arrays& arrays, double* values, int64_t count) {
  // Each level sums the block totals of the one before, until one block is left.
  block_totals_.ensure(arrays.memory(), count / (kRunningSumBlock - 1) + kRunningSumBlock);
  std::vector<SumWithinBlocks> levels;
  for (double* totals = block_totals_.data(); count > 1;) {
    const int64_t blocks = ceil_div(count, kRunningSumBlock);
    levels.push_back({values, count, totals});
    arrays.run(levels.back(), blocks);
    values = totals;
    count = blocks;
    totals += blocks;
  }
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    if (level->count <= kRunningSumBlock) continue;
    arrays.run(AddEarlierBlocks{level->values + kRunningSumBlock, level->block_totals},
               level->count - kRunningSumBlock);
  }
}

void SortedRows::sort(Arrays& arrays, const RowFields& fields, const float* values, SortBy by) {
  check_sortable(fields.rows);
  keys_.ensure(arrays.memory(), fields.rows);
  rows_.ensure(arrays.memory(), fields.rows);
  arrays.run(MakeSortKeys{values, weights_of(fields), by, keys_.data(), rows_.data()}, fields.rows);
  arrays.sort_pairs(keys_.data(), rows_.data(), fields.rows);
  count_ = fields.rows;
  const auto weightless = [&](int64_t place) { return element_of(keys_, place) == kWeightlessKey; };
  if (!fields.weights.empty() && weightless(count_ - 1))
    count_ = first_reaching(0, count_, weightless);
}

// A NaN sorts to one end or the other.
bool SortedRows::has_missing() const {
  const auto missing_at = [&](int64_t place) {
    return is_missing(from_order_key(static_cast<uint32_t>(element_of(keys_, place))));
  };
  return count_ > 0 && (missing_at(0) || missing_at(count_ - 1));
}

}  // namespace hornbeam
