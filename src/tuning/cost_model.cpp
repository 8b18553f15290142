#include "tuning/cost_model.h"

namespace hornbeam {
namespace {

// Fitted to trees of depth 3 to 12 on tables of many shapes, and mostly right within a third.
constexpr double kPerTree = 10'000;
constexpr double kPerRow = 13;
constexpr double kPerSplit = 2300;
constexpr double kPerDividedRow = 1;
constexpr double kPerDividedValue = 0.08;
constexpr double kPerSearchedColumn = 25;
constexpr double kPerSearchedCell = 3;
constexpr double kPerSortedCategory = 70;

}  // namespace

CostModel::CostModel(const Binning& binning, int64_t rows, double values_per_row)
    : rows_(static_cast<double>(rows)),
      values_per_row_(values_per_row),
      cells_(binning.cells()),
      columns_(binning.schema.columns) {
  for (const BinnedColumn& column : binning.columns) {
    if (column.categorical) categories_ += column.bins;
  }
}

double CostModel::of_root() const { return kPerTree + kPerRow * rows_; }

double CostModel::of_split(double rows) const {
  const double values = rows * values_per_row_;
  return kPerSplit + kPerDividedRow * rows + kPerDividedValue * values +
         kPerSearchedColumn * columns_ + kPerSearchedCell * lesser(values, cells_) +
         kPerSortedCategory * categories_;
}

double CostModel::of(const Tree& tree) const {
  double work = of_root();
  const double whole = tree.nodes.front().cover;
  for (const TreeNode& node : tree.nodes) {
    // A cover that float32 cannot hold counts as all rows.
    if (!node.is_leaf()) work += of_split(node.cover < whole ? rows_ * node.cover / whole : rows_);
  }
  // Vector leaves are searched without the bound that spares most of the work on one output.
  return work * (tree.leaf_width == 1 ? 1 : 1.5 * tree.leaf_width);
}

double CostModel::at_depth(int32_t depth) const {
  double work = of_root();
  for (int32_t nodes = 1; nodes < 1 << depth && nodes <= rows_; nodes *= 2) {
    work += nodes * of_split(rows_ / nodes);
  }
  return work;
}

}  // namespace hornbeam
