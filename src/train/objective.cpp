#include "train/objective.h"

#include "train/objectives/families.h"

namespace hornbeam {

std::unique_ptr<Objective> make_objective(const Params& params) {
  for (const auto make :
       {make_pointwise_objective, make_softmax_objective, make_order_statistic_objective,
        make_survival_objective, make_ranking_objective}) {
    if (auto objective = make(params)) return objective;
  }
  throw InputError("unknown objective '", params.objective, "'");
}

}  // namespace hornbeam
