#include "tuning/final_schedule.h"

#include "tuning/blend_weights.h"
#include "tuning/size_limit.h"

namespace hornbeam {
namespace {

constexpr int32_t kFewestFolds = 4;

std::optional<int32_t> given_folds(const FitOptions& options) {
  if (options.given_folds.empty()) return options.folds;
  return static_cast<int32_t>(options.given_folds.size());
}

std::optional<int32_t> wanted_models(TuningContext& context, bool holds_out) {
  const FitOptions& options = context.options();
  if (options.models) return options.models;
  if (holds_out && given_folds(options) && context.folds().trains_on_the_rest())
    return given_folds(options);
  if (options.start)
    return clamped(options.start->num_parallel_tree / context.params().num_parallel_tree, 1, 8);
  return context.defaults().has_many_rows() ? std::optional(1) : std::nullopt;
}

// Stretches and groups differ so much that all of them must be validated on.
int32_t usual_folds(TuningContext& context, int32_t models) {
  if (const std::optional<int32_t> given = given_folds(context.options())) return *given;
  const FoldPlan& plan = context.folds();
  int32_t folds = context.defaults().folds_for(models);
  if (plan.kind() == Validation::kTime) {
    folds = kFewestFolds;
  } else if (plan.kind() == Validation::kConsecutive || plan.units() < context.examples().rows()) {
    folds = plan.units() < kFewRows || plan.kind() == Validation::kConsecutive
                ? greater(models, kFewestFolds)
                : folds;
  }
  return static_cast<int32_t>(lesser<int64_t>(folds, plan.most_folds()));
}

int32_t first_members_for(TuningContext& context, int32_t models, int32_t folds) {
  const bool are_given = given_folds(context.options()).has_value();
  if (folds == 0) return models;
  const bool needs_all =
      are_given || (context.has_unlike_folds() && !context.defaults().has_many_rows());
  if (context.folds().trains_on_the_rest()) return models == 1 && needs_all ? folds : models;
  return are_given || context.examples().rows() < kFewRows
             ? folds
             : lesser(folds, context.defaults().has_many_rows() ? 1 : 2);
}

// A lone model has no others to train on its held-out rows, which matters unless they are few. A
// model that lacks a stretch may lack a whole range of the column that the table is sorted by.
bool lacks_many_rows(TuningContext& context, int32_t models, int32_t folds) {
  constexpr int32_t kSmallFolds = 16;
  const bool holds_out_few =
      context.defaults().has_many_rows() && folds >= kSmallFolds && !given_folds(context.options());
  return !context.folds().trains_on_the_rest() || (models == 1 && !holds_out_few) ||
         context.folds().kind() == Validation::kConsecutive;
}

// The plain kind comes first. It keeps a share of the work even if its trial had no weight, because
// it gives the model its curves and its rounds.
std::vector<KindChoice> kinds_in(const Choice& choice) {
  std::vector<KindChoice> kinds{{ModelKind::kPlain, kWeightParts, choice.convergence}};
  for (const KindChoice& other : choice.other_kinds)
    kinds.front().parts -= kinds.emplace_back(other).parts;
  kinds.front().parts = greater(kinds.front().parts, 1);
  return kinds;
}

// Those that the limit leaves beside the model's columns and tables. Infinite without a limit.
double leaves_allowed(const TuningContext& context, const Choice& choice) {
  const std::optional<int64_t> limit = context.options().model_bytes;
  if (!limit) return HUGE_VAL;
  const Schema& schema = context.examples().schema();
  const int64_t taken =
      bytes_beside_trees(schema, context.params()) + context.encodings().bytes_for(choice.encoding);
  return leaves_within(
      static_cast<double>(greater(usable_bytes(*limit) - taken, usable_bytes(*limit) / 8)));
}

}  // namespace

FinalSchedule::FinalSchedule(TuningContext& context, const FinalInputs& inputs) {
  const FitOptions& options = context.options();
  const DefaultParams& defaults = context.defaults();
  stops_early = !inputs.plan && context.can_validate() && (!options.rounds || options.patience);
  is_free =
      inputs.plan ? inputs.plan->is_free : stops_early && !options.rounds && !options.calls_back();
  if (inputs.choice.is_consecutive) context.folds().set_consecutive(true);
  const bool holds_out = !context.has_evaluation_sets() && (stops_early || given_folds(options));
  const bool trains_twice =
      inputs.refit != nullptr || (holds_out && !context.folds().trains_on_the_rest());
  const double work = lesser(kFinalShare * context.budget(),
                             context.clock().work_until(0.85 * kTrainingShareOfTime)) /
                      (trains_twice ? 1.5 : 1) * defaults.saving_by_thinning();

  // Each kind gets work, and room in the model, by the weight of its trial.
  const std::vector<KindChoice> chosen = kinds_in(inputs.choice);
  const auto share_of = [](const KindChoice& kind) {
    return static_cast<double>(kind.parts) / kWeightParts;
  };
  const KindChoice& heaviest = *std::ranges::max_element(chosen, {}, &KindChoice::parts);
  const double leaves = leaves_allowed(context, inputs.choice);
  const std::optional<int32_t> wanted = wanted_models(context, holds_out);
  models =
      defaults.schedule(heaviest.convergence, share_of(heaviest) * work, wanted, options.rounds)
          .models;
  const double each = heaviest.convergence.leaves_per_round * heaviest.convergence.distance / 0.1;
  const double most_models = share_of(heaviest) * leaves / greater(each, 1.0);
  if (!wanted) {
    // Kinds that differ do what more models of one kind would. Five hold out all of a few rows.
    if (chosen.size() > 1 && models >= 4) models = context.examples().rows() < kFewRows ? 5 : 4;
    models = static_cast<int32_t>(clamped<double>(most_models, 1, models));
  } else if (!options.models && most_models < models) {
    models = 1;  // the user's folds then only validate
  }
  for (const KindChoice& kind : chosen) {
    const double own_work = share_of(kind) * work;
    SmallSchedule small{
        defaults.schedule(kind.convergence, own_work, models, options.rounds, chosen.size() > 1)
            .step,
        0};
    if (options.model_bytes && !defaults.given_step() && !options.rounds)
      small = schedule_within(share_of(kind) * leaves / models, kind.convergence, small.step,
                              context.examples().outputs);
    kinds.push_back({{kind.kind, defaults.rate_for(small.step), small.max_leaves},
                     own_work,
                     small.step,
                     share_of(kind) * leaves});
  }
  if (inputs.plan) {
    kinds.resize(inputs.plan->kinds.size());
    for (size_t at = 0; at < kinds.size(); ++at) kinds[at].plan = inputs.plan->kinds[at];
  }

  folds = inputs.plan ? inputs.plan->folds : holds_out ? usual_folds(context, models) : 0;
  if (folds > context.folds().most_folds()) {
    throw InputError("there are too few rows, groups or times for ", folds, " folds: the most is ",
                     context.folds().most_folds());
  }
  first_members = first_members_for(context, models, folds);
  trains_again = folds == 0 ? inputs.refit != nullptr : lacks_many_rows(context, models, folds);
}

}  // namespace hornbeam
