#pragma once

#include <memory>
#include <vector>

#include "api/environment.h"
#include "predict/model_margins.h"
#include "train/objective.h"

namespace hornbeam {

enum class Predicted : uint8_t { kValues, kMargins, kLeaves };

struct PredictOptions {
  Predicted kind = Predicted::kValues;
  int32_t first_round = 0;
  int32_t end_round = 0;  // 0 stands for all
  bool strict_shape = false;
  bool by_name = true;
  bool training = false;  // leaves out the trees that dropout takes from the next round
};

// A row-major array on the device that made it. No work on it is still queued.
struct Prediction {
  Buffer<float> values;  // may be longer than the shape needs
  std::vector<int64_t> shape;
};

// Transforms `margins`, a plane per output, as the options ask, and takes them over.
Prediction prediction_from(Arrays& arrays, const Objective& objective, Buffer<float> margins,
                           int64_t rows, int32_t outputs, const PredictOptions& options);

// A model as it was at one moment, ready for data of one schema on one device. Immutable, so any
// number of threads may predict with it while the booster moves on.
class Scorer {
 public:
  Scorer(Memory& memory, const Model& model, std::shared_ptr<const Objective> objective,
         const Schema& data, MatchRules rules);

  bool suits(const Memory& memory, const Schema& data, MatchRules rules) const;

  // Of the fields, only the number of rows and the base margins are read.
  Prediction predict(Backend& backend, Rows rows, const RowFields& fields,
                     const PredictOptions& options) const;

 private:
  Prediction leaves(Backend& backend, Rows rows, int64_t count, int32_t first_round,
                    int32_t end_round, bool strict_shape) const;

  Memory& memory_;
  Schema data_;
  MatchRules rules_;
  std::shared_ptr<const Objective> objective_;
  std::vector<float> intercept_;
  std::vector<int32_t> round_starts_;
  int32_t parallel_trees_;
  PackedForest forest_;
};

}  // namespace hornbeam
