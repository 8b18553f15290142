#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "devices/environment.h"
#include "model/known_schema.h"
#include "predict/column_walker.h"
#include "predict/derived_columns.h"
#include "predict/input_reader.h"
#include "predict/linear_scorer.h"
#include "predict/predictor.h"
#include "train/objective.h"

namespace hornbeam {

// The last two are for classifiers; see predict/links.h.
enum class Predicted : uint8_t { kValues, kMargins, kLeaves, kProbabilities, kClasses };

struct PredictOptions {
  Predicted kind = Predicted::kValues;
  int32_t first_round = 0;
  int32_t end_round = 0;  // 0 stands for all
  bool strict_shape = false;
  bool by_name = true;
  bool training = false;  // leaves out the trees that dropout takes from the next round
  // For a model with offsets: leaves them out, or the base margins that replace them, so that the
  // caller can add them in float64. See offsets_left_out.
  bool without_offsets = false;
};

// A row-major array on the device that made it. No work on it is still queued.
struct Prediction {
  Buffer<float> values;  // may be longer than the shape needs
  std::vector<int64_t> shape;
};

// A single column has no axis unless the shape is strict.
std::vector<int64_t> shape_of(int64_t rows, int32_t columns, bool strict_shape);

// Transforms `margins`, a plane per output, as the options ask, and takes them over.
Prediction prediction_from(Arrays& arrays, const Objective& objective, Buffer<float> margins,
                           int64_t rows, int32_t outputs, const PredictOptions& options);

// The margin of each output before any tree, with the model's offsets.
std::vector<float> whole_intercepts(const Model& model, const Objective& objective);

// What must be added to each column of a prediction that was made `without_offsets`. Empty if the
// model has none, or if a transformation follows them.
std::vector<double> offsets_left_out(const Model& model, Predicted kind, bool has_base_margins);

// Borrowed, for one call.
struct ScoredRows {
  Rows rows;
  const Schema& schema;
  MatchRules rules;
  const RowFields& fields;  // only the number of rows and the base margins are read
  int threads;
  // If set, `rows` has only this rank's columns of the schema, and scoring is collective.
  const ColumnWalker* walker = nullptr;
};

// A model as it was at one moment, ready for data of one schema on one device. Immutable, so any
// number of threads may predict with it while the booster moves on. One for the model's own columns
// also takes dense rows in memory of any schema, and any raw rows if it has derived columns.
class Scorer {
 public:
  Scorer(Memory& memory, const Model& model, std::shared_ptr<const Objective> objective,
         const Schema& data, MatchRules rules);

  bool suits(const Memory& memory, const Schema& data, MatchRules rules) const;

  const KnownSchema& known() const { return known_; }
  int32_t outputs() const { return static_cast<int32_t>(intercept_.size()); }

  Prediction predict(Backend& backend, const ScoredRows& data, const PredictOptions& options) const;

  const InputReader& inputs() const { return inputs_; }
  bool reads_words() const { return derived_ && !derived_->words().sources().empty(); }
  bool has_offsets() const { return !offsets_.empty(); }

  // A plane per output.
  Buffer<float> margins(Backend& backend, const ScoredRows& data,
                        const PredictOptions& options = {}) const;

  // As Booster::predict_row, for a scorer on the host whose data has the model's columns.
  int32_t predict_row(std::span<const float> row, const PredictOptions& options,
                      std::span<float> out) const;

 private:
  Prediction leaves(Backend& backend, const ScoredRows& data, const PredictOptions& options) const;
  std::pair<int32_t, int32_t> rounds_for(const PredictOptions& options) const;
  void send(Backend& backend, const ScoredRows& data, const ForestPass& pass) const;
  void send_as_read(Backend& backend, const ScoredRows& data, const ForestPass& pass) const;
  void send_with_derived(Backend& backend, const ScoredRows& data, ForestPass pass) const;
  void send_row(std::span<const float> row, const ForestPass& pass) const;

  Memory& memory_;
  KnownSchema known_;
  Schema data_;
  MatchRules rules_;
  std::shared_ptr<const Objective> objective_;
  InputReader inputs_;
  std::vector<float> intercept_;
  std::vector<double> offsets_;
  std::vector<int32_t> round_starts_;
  int32_t parallel_trees_;
  std::optional<DerivedColumns> derived_;  // if the model has any
  PackedForest forest_;                    // then reads packed rows, or else the data's columns
  std::optional<LinearScorer> linear_;     // in place of the forest
};

// The latest few scorers of one model.
class ScorerCache {
 public:
  std::shared_ptr<const Scorer> get(Memory& memory, const Model& model,
                                    const std::shared_ptr<const Objective>& objective,
                                    const Schema& data, MatchRules rules);
  void reset() { latest_.clear(); }

 private:
  std::vector<std::shared_ptr<const Scorer>> latest_;
};

}  // namespace hornbeam
