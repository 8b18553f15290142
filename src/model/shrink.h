#pragma once

#include <functional>

#include "model/model.h"

// Ways to make a trained model smaller. `others` are more trees that read the model's columns.
namespace hornbeam {

// Undoes, from the bottom up, the splits that gain less than this share of the mean gain in the
// last rounds, which is about the noise. A new leaf has the mean of its rows' values. It also
// leaves out the splits that no training row took one side of.
void prune_weak_splits(Model& model, double share, int threads);

// Adds each tree to the first one of its output that has the same splits, and leaves it out.
// `outputs` has the output of each.
void merge_equal_trees(std::vector<Tree>& trees, std::vector<int32_t>& outputs);

// Gives the model these trees, in their order, as so many equal rounds. Lone leaves of 0 fill the
// gaps.
void deal_into_rounds(std::vector<Tree> trees, std::span<const int32_t> outputs, int32_t rounds,
                      Model& model);

void drop_unused_derivations(Model& model, std::span<Tree> others);

// Undoes the splits that change the margins least, and no more than make `size_of` the result at
// most `bytes`. Throws an InputError if even a model without splits is larger.
void shrink_to_size(Model& model, int64_t bytes,
                    const std::function<int64_t(const Model&)>& size_of);

}  // namespace hornbeam
