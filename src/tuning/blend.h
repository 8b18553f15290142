#pragma once

#include "model/model.h"

namespace hornbeam {

// Adds up models of the same columns and intercept, each times a weight.
class Blend {
 public:
  // The result has the rounds of `plain`, and keeps the places of its derived columns.
  explicit Blend(const Model& plain);

  // `first_trees` come before the model's rounds, and read its columns.
  void add(Model model, Model first_trees, float weight);

  // Trees with the same splits become one. Each round has the same share of every model's trees.
  Model take();

 private:
  struct Entry {
    double progress;  // of its model, from 0 to 1
    Tree tree;
    int32_t output;
  };

  Model model_;
  int32_t rounds_;
  std::vector<Entry> entries_;
};

}  // namespace hornbeam
