#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "booster/combined_matrix.h"
#include "booster/scorer.h"
#include "matrix/matrix.h"
#include "train/metric.h"
#include "train/trainer.h"

namespace hornbeam {

struct Score {
  std::string data;  // the name of the evaluation set, if it has one
  std::string metric;
  double value = 0;      // for several models, their mean
  double deviation = 0;  // and their standard deviation
};
using Scores = std::vector<Score>;

// A matrix with the content that one call works on. Its budget is current while this lives.
struct MatrixInUse {
  explicit MatrixInUse(Matrix& matrix)
      : matrix(matrix),
        content(matrix.content()),
        scope(content->paging.budget, content->fields.rows()) {}

  Matrix& matrix;
  std::shared_ptr<const MatrixContent> content;
  BudgetScope scope;
};

// Null unless other ranks hold some of the content's columns. Throws an InputError for a model that
// cannot read such data.
std::unique_ptr<const ColumnWalker> column_walker_for(const MatrixContent& content,
                                                      const Model& model, Device device,
                                                      const Environment& environment);

// What a booster keeps between rounds on one device: the margins of each matrix that it has trained
// on or evaluated, and a trainer for the last that it trained on. None of it changes any result.
// The owner reports changes to existing trees and the parameters, and drops it if the schema
// changes.
class TrainingCache {
 public:
  TrainingCache(Device device, Environment environment);

  bool suits(Device device, Environment environment) const;
  Backend& backend() const { return *backend_; }

  bool knows(const MatrixInUse& data) { return find(data) != nullptr; }
  bool trains_on(const MatrixInUse& data) { return knows(data) && find(data)->trainer; }

  // Collective, as are the calls below that take a matrix.
  Trainer& trainer_for(const MatrixInUse& data, const Params& params, const Model& model);

  // Whether it can follow the margins of the matrix as the model grows.
  static bool keeps_margins(const MatrixInUse& data, const Model& model) {
    return model.is_plain() && (model.derivations.empty() || can_combine_columns(*data.content));
  }

  // If it cannot, the caller brings the `margins`, a plane per output.
  Scores evaluate(const MatrixInUse& data, const Params& params, const Model& model,
                  const Objective& objective, const float* margins = nullptr);

  // The matrix's margins, a plane per output, until the next call.
  const float* margins(const MatrixInUse& data, const Model& model, const Objective& objective) {
    return entry_for(data, model).cache.margins(model, objective);
  }

  // From all trees, or with `options.training` from all but the `dropped` ones.
  Prediction predict(const MatrixInUse& data, const Model& model, const Objective& objective,
                     std::span<const int32_t> dropped, const PredictOptions& options);

  void on_trees_changed();
  void on_params_changed();

 private:
  struct Entry {
    std::weak_ptr<const MatrixContent> content;
    MarginCache cache;
    std::unique_ptr<Matrix> combined;  // stands in for the matrix if the model has derived columns
    std::vector<std::unique_ptr<Metric>> metrics;
    std::unique_ptr<Trainer> trainer;
    bool by_column = false;
  };

  Context context_of(const Entry& entry) const;
  Entry* find(const MatrixInUse& data);
  Entry& entry_for(const MatrixInUse& data, const Model& model);

  Environment environment_;
  std::unique_ptr<Backend> backend_;
  std::list<Entry> entries_;
  Buffer<float> predictions_;
};

}  // namespace hornbeam
