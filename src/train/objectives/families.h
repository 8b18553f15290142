#pragma once

#include <memory>

#include "train/objective.h"

// Each family makes the objective that `params` name. The first returns null if it has none.
namespace hornbeam {

std::unique_ptr<Objective> make_pointwise_objective(const Params& params);
std::unique_ptr<Objective> make_softmax_objective(const Params& params);
std::unique_ptr<Objective> make_order_statistic_objective(const Params& params);
std::unique_ptr<Objective> make_normal_objective(const Params& params);
std::unique_ptr<Objective> make_survival_objective(const Params& params);
std::unique_ptr<Objective> make_ranking_objective(const Params& params);

}  // namespace hornbeam
