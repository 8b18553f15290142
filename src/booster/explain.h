#pragma once

#include <span>
#include <variant>
#include <vector>

#include "booster/booster.h"

// Why a model predicts what it does. Any number of threads may explain with one booster. Results
// are the same bits for any batching, threads, instruction set and device.
namespace hornbeam {

// Borrowed. A table that lies on a GPU is explained there; other rows on the booster's device.
using RowsToExplain = std::variant<Matrix*, const Table*>;

struct ExplainOptions {
  bool interactions = false;
  bool approximate = false;  // credits each split on the row's own path with the change of the mean
  int32_t first_round = 0;
  int32_t end_round = 0;  // 0 stands for all
  bool strict_shape = false;
  bool by_name = true;
};

// Shapley values of the margins, in the order of the model's columns and followed by the bias:
// (rows, outputs, columns + 1), or (rows, outputs, columns + 1, columns + 1) for interactions. A
// single output has no axis unless the shape is strict. An absent column takes its value from each
// row of `background` in turn, or without one is averaged out by the trees' covers. The result lies
// on a GPU only for a table that does.
Prediction explain(Booster& booster, RowsToExplain rows, std::optional<RowsToExplain> background,
                   const ExplainOptions& options, const Environment& environment);

struct DependenceAxis {
  int32_t column;            // of the model
  std::vector<double> grid;  // values, or the model's category codes; NaN is missing
};

struct DependenceOptions {
  bool margins = false;
  int32_t resolution = 0;  // the most points of a chosen numeric grid; 0 is 50, or 20 for a pair
  int32_t first_round = 0;
  int32_t end_round = 0;
  bool by_name = true;
};

struct Dependence {
  std::vector<DependenceAxis> axes;
  Prediction means;  // on the host: an axis for each grid, and one for the outputs if several
};

// The mean prediction of the rows when one or two columns are set to each point of a grid. An empty
// grid is chosen from the rows: quantiles of a numeric column, or all categories.
Dependence partial_dependence(Booster& booster, RowsToExplain rows,
                              std::vector<DependenceAxis> axes, const DependenceOptions& options,
                              const Environment& environment);

}  // namespace hornbeam
