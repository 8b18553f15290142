#pragma once

#include <deque>

#include "tuning/prepared_rows.h"

namespace hornbeam {

// Trains a model further by self-tuning: its margins become base margins, and the trees that are
// then grown follow its own.
class Continuation {
 public:
  // Throws an InputError unless the parameters, and `data`, suit the model.
  Continuation(Model start, const Params& params, const Table& data, Environment environment);

  // Its schema has gained the data's categories.
  const Model& start() const { return start_; }

  // The rows with the model's margins. They are valid while this lives.
  GivenRows with_margins(GivenRows rows);

  // `more` has the start's schema. Renumbers the derived columns of its trees and of `others`.
  Model followed_by(Model more, std::span<Tree> others) const;

 private:
  Model start_;
  Booster booster_;
  Environment environment_;
  std::deque<std::pair<std::vector<double>, Table>> margins_;
};

}  // namespace hornbeam
