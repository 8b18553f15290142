#pragma once

#include <memory>
#include <vector>

#include "tuning/derived_features.h"
#include "tuning/validator.h"

namespace hornbeam {

// The columns that trees are grown on: some of the user's, and then those of each feature.
struct Encoding {
  std::vector<int32_t> columns;
  std::vector<Feature> features;
};

// What one model trains on, and what it is scored on after each round. All are binned alike.
struct FoldMatrices {
  std::shared_ptr<Matrix> whole;  // every row of the examples
  std::shared_ptr<Matrix> training;
  std::vector<std::shared_ptr<Matrix>> watched;  // the held-out rows, or else the evaluation sets
  std::vector<std::shared_ptr<const ValidationLabels>> labels{};  // of each of those
  std::vector<int64_t> training_rows{};
  std::vector<int64_t> held_out{};
  std::shared_ptr<const Model> start{};  // null, or a first round to go on from
};

// Brings rows into an encoding's columns, and models back out of them. Borrows its arguments.
class Encoder {
 public:
  // The evaluation sets lie on the host.
  Encoder(const Examples& examples, std::span<const MatrixContent> evaluation_sets,
          Encoding encoding, int32_t max_bin, Environment environment);

  const Encoding& encoding() const { return encoding_; }

  bool reads_labels() const {
    return std::ranges::any_of(encoding_.features, &DerivedFeature::reads_labels);
  }

  // `order` has the fold's training rows, and is needed only if the encoding reads labels.
  FoldMatrices matrices_for(const Fold& fold, const RowOrder& order);

  // Moves the constraints to the encoding's columns.
  Params encoded(const Params& params) const;

  // Makes a model of the encoding's columns one of the user's, with the tables that it reads.
  void decode(Model& model) const;

 private:
  bool is_identity() const;
  MatrixContent with_features(const MatrixContent& content, const Buffer<float>& planes) const;
  MatrixContent ordered_examples(const RowOrder& order) const;
  MatrixContent looked_up(const MatrixContent& given) const;

  const Examples& examples_;
  Encoding encoding_;
  std::vector<int32_t> starts_{0};  // each feature's first plane, then the number of planes
  int32_t max_bin_;
  Environment environment_;
  std::vector<MatrixContent> evaluation_sets_;
  FoldMatrices latest_;  // unless features read labels, all folds share these bins
};

}  // namespace hornbeam
