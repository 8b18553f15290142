#include "tuning/final_training.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/caller.h"
#include "math/elementary.h"
#include "model/edits.h"
#include "model/tree_columns.h"
#include "tuning/held_out.h"
#include "tuning/input_choice.h"

namespace hornbeam {
namespace {

constexpr int32_t kFewestFolds = 4;
constexpr double kNoLimit = __builtin_huge_val();

// Averaging removes variance, so the mean of several models goes on improving after each alone has
// turned; and so does one model that is trained again on more rows.
constexpr double kExtraRounds = 1.2;

// Averaging logarithms and stopping early both leave a count model short of its labels' total.
void match_totals(Model& model, const Examples& examples, std::span<const float> margins) {
  for (int32_t output = 0; output < model.outputs(); ++output) {
    double total = 0;
    double predicted = 0;
    for (int64_t row = 0; row < examples.rows(); ++row) {
      const int64_t index = output * examples.rows() + row;
      total += examples.weight(row) * examples.fields.labels.data()[index];
      predicted += examples.weight(row) * portable_exp(double{margins[index]});
    }
    if (!(total > 0 && predicted > 0)) continue;
    add_to_first_tree(model, output, static_cast<float>(portable_log(total / predicted)));
  }
}

void report_identifiers(const Model& model, int64_t rows) {
  if (model.schema.categories.empty()) return;
  const ColumnsInUse in_use(model);
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    const int64_t categories = model.schema.categories[column].size();
    if (categories < kFewestValidationRows || 2 * categories <= rows) continue;
    if (std::ranges::binary_search(in_use.columns, column)) continue;
    warn(model.schema.describe(column) +
         " is left out, because its values hardly repeat and so tell nothing of new rows");
  }
}

// Lets an edit of the model's splits reach some more trees.
template <class Edit>
void edit_with(Model& model, std::vector<Tree>& more, const Edit& edit) {
  const int64_t own = std::ssize(model.trees);
  std::ranges::move(more, back_inserter(model.trees));
  edit();
  std::ranges::move(std::span(model.trees).subspan(own), more.begin());
  model.trees.resize(own);
}

// Rows that several folds held out get the mean. Empty unless every row was held out.
std::vector<double> by_example(const HeldOutPredictions& held_out, int64_t rows) {
  if (std::ssize(held_out.rows) < rows) return {};
  std::vector<double> sums(rows * held_out.outputs);
  std::vector<int32_t> counts(rows);
  for (int64_t at = 0; at < std::ssize(held_out.values); ++at) {
    sums[held_out.rows[at / held_out.outputs] * held_out.outputs + at % held_out.outputs] +=
        held_out.values[at];
  }
  for (const int64_t row : held_out.rows) ++counts[row];
  if (std::ranges::count(counts, 0) > 0) return {};
  for (int64_t at = 0; at < std::ssize(sums); ++at) sums[at] /= counts[at / held_out.outputs];
  return sums;
}

// The first ensemble finds the number of rounds and scores the model. It is the model, unless its
// members lack too many rows, and then a second is trained on all of them.
class FinalTraining {
 public:
  FinalTraining(TuningContext& context, const FinalInputs& inputs)
      : context_(context),
        inputs_(inputs),
        options_(context.options()),
        stops_early_(!inputs.plan && context.can_validate() &&
                     (!options_.rounds || options_.patience)),
        encoder_(context.encoder_for(inputs.choice.encoding)) {
    FoldPlan& plan = context.folds();
    if (inputs.choice.is_consecutive) plan.set_consecutive(true);
    const bool holds_out = !context.has_evaluation_sets() && (stops_early_ || given_folds());
    const bool trains_twice = inputs.refit != nullptr || (holds_out && !plan.trains_on_the_rest());
    work_ = lesser(kFinalShare * context.budget(),
                   context.clock().work_until(0.85 * kTrainingShareOfTime)) /
            (trains_twice ? 1.5 : 1);
    schedule_ = context.defaults().schedule(inputs.choice.convergence, work_,
                                            wanted_models(holds_out), options_.rounds);
    folds_ = inputs.plan ? inputs.plan->folds : holds_out ? usual_folds() : 0;
    if (folds_ > plan.most_folds()) {
      throw InputError("there are too few rows, groups or times for ", folds_,
                       " folds: the most is ", plan.most_folds());
    }
  }

  TunedFit run() {
    FoldEnsemble first = train_first();
    std::vector<int32_t> rounds = rounds_to_keep(first);
    TuningContext& last = inputs_.refit != nullptr ? *inputs_.refit : context_;
    const std::shared_ptr<Encoder> encoder =
        inputs_.refit != nullptr ? last.encoder_for(inputs_.choice.encoding) : encoder_;
    const Params params = params_in(last);
    std::optional<FoldEnsemble> second;
    if (trains_again()) {
      second = train_again(last, *encoder, std::ranges::max(rounds));
      for (int32_t& own : rounds) own = lesser(own, second->rounds_trained());
    }
    const FoldEnsemble& kept = second ? *second : first;
    Model model = kept.average(rounds);
    TunedFit fit{.settings = last.defaults().chosen_in(params),
                 .rounds = model.rounds(),
                 .models = schedule_.models,
                 .curves = first.curves(rounds)};
    IntervalRecord intervals;
    if (!fit.curves.empty()) intervals = use_held_out_rows(first, kept, rounds, fit);
    edit_with(model, intervals.trees, [&] { encoder->decode(model); });
    if (params.traits().keeps_total && !options_.objective) {
      match_totals(model, last.examples(),
                   last.margins_of(*booster_of(params, model), last.examples().content));
    }
    if (context_.has_evaluation_sets() && !second)
      end_curves_with(context_.evaluate(*booster_of(params, model)), fit.curves);
    last.scale().restore(model);
    finish(model, intervals, fit);
    fit.booster = booster_of(params, std::move(model));
    return fit;
  }

 private:
  std::optional<int32_t> given_folds() const {
    if (options_.given_folds.empty()) return options_.folds;
    return static_cast<int32_t>(options_.given_folds.size());
  }

  std::optional<int32_t> wanted_models(bool holds_out) const {
    if (options_.models) return options_.models;
    if (holds_out && given_folds() && context_.folds().trains_on_the_rest()) return given_folds();
    if (options_.start)
      return clamped(options_.start->num_parallel_tree / context_.params().num_parallel_tree, 1,
                     16);
    return context_.defaults().has_many_rows() ? std::optional(1) : std::nullopt;
  }

  // Stretches and groups differ so much that all of them must be validated on.
  int32_t usual_folds() const {
    if (const std::optional<int32_t> given = given_folds()) return *given;
    const FoldPlan& plan = context_.folds();
    int32_t folds = context_.defaults().folds_for(schedule_.models);
    if (plan.kind() == Validation::kTime) {
      folds = kFewestFolds;
    } else if (plan.kind() == Validation::kConsecutive ||
               plan.units() < context_.examples().rows()) {
      folds = plan.units() < 5000 || plan.kind() == Validation::kConsecutive
                  ? greater(schedule_.models, kFewestFolds)
                  : folds;
    }
    return static_cast<int32_t>(lesser<int64_t>(folds, plan.most_folds()));
  }

  int32_t first_members() const {
    if (folds_ == 0) return schedule_.models;
    if (context_.folds().trains_on_the_rest())
      return schedule_.models == 1 && given_folds() ? folds_ : schedule_.models;
    const int64_t rows = context_.examples().rows();
    return given_folds() || rows < 5000
               ? folds_
               : lesser(folds_, context_.defaults().has_many_rows() ? 1 : 2);
  }

  // A lone model has no others to train on its held-out rows, which matters unless they are few.
  bool trains_again() const {
    constexpr int32_t kSmallFolds = 16;
    if (folds_ == 0) return inputs_.refit != nullptr;
    const bool holds_out_few =
        context_.defaults().has_many_rows() && folds_ >= kSmallFolds && !given_folds();
    return !context_.folds().trains_on_the_rest() || (schedule_.models == 1 && !holds_out_few);
  }

  Params params_in(const TuningContext& context) const {
    return context.defaults().final_params_for(inputs_.choice.style, schedule_.step);
  }

  // The budget ends it only if the user has set neither the rounds nor the rate.
  FoldEnsemble train_first() {
    const int32_t members = first_members();
    FoldEnsemble::Limits limits{options_.rounds.value_or(kMostRounds), kNoLimit, std::nullopt};
    if (stops_early_) limits.patience = options_.patience.value_or(patience_for(schedule_.step));
    if (!options_.rounds && !context_.defaults().given_step())
      limits.work = work_ * members / schedule_.models;
    const double own_share = trains_again() ? members / (members + 1.3 * schedule_.models) : 1;
    if (const auto end = context_.clock().at_share(kTrainingShareOfTime)) {
      limits.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                           (*end - Clock::now()) * own_share);
    }
    RoundCallbacks callbacks = options_.callbacks;
    if (callbacks.before) {
      callbacks.before = [&](int32_t round, std::optional<float>& rate) {
        const bool stops = options_.callbacks.before(round, rate);
        rates_.push_back(rate);
        return stops;
      };
    }
    return context_.train("training", *encoder_, params_in(context_),
                          context_.matrices_for(*encoder_, members, folds_), limits, callbacks);
  }

  FoldEnsemble train_again(TuningContext& context, Encoder& encoder, int32_t rounds) const {
    RoundCallbacks replay;
    if (!rates_.empty()) {
      replay.before = [&](int32_t round, std::optional<float>& rate) {
        rate = rates_[round];
        return false;
      };
    }
    return context.train(
        "training", encoder, params_in(context), context.matrices_for(encoder, schedule_.models, 0),
        {rounds, kNoLimit, std::nullopt, context.clock().at_share(kTrainingShareOfTime)}, replay);
  }

  // A plan has one number of rounds for all targets.
  std::vector<int32_t> rounds_to_keep(const FoldEnsemble& ensemble) const {
    std::vector<int32_t> rounds = ensemble.best_rounds_by_target();
    const bool gains_more =
        stops_early_ && (trains_again() || (folds_ > 0 && schedule_.models > 1));
    for (int32_t& own : rounds) {
      if (gains_more)
        own = lesser(ensemble.rounds_trained(), static_cast<int32_t>(kExtraRounds * own));
    }
    // A ranking metric is so noisy that its best round is often an early stroke of luck.
    if (stops_early_ && context_.labels().given.has_queries && !options_.patience)
      rounds = {ensemble.rounds_trained()};
    const Validation kind = context_.folds().kind();
    const bool has_unlike_folds =
        kind == Validation::kConsecutive ||
        (kind == Validation::kGroups && !context_.labels().given.has_queries);
    for (int32_t target = 0; stops_early_ && has_unlike_folds && target < std::ssize(rounds);
         ++target) {
      rounds[target] = ensemble.rounds_if_in_doubt(target).value_or(rounds[target]);
    }
    if (options_.is_repeatable()) std::ranges::fill(rounds, int32_t{std::ranges::max(rounds)});
    return rounds;
  }

  // The trees of the intervals read the columns of `kept`.
  IntervalRecord use_held_out_rows(const FoldEnsemble& first, const FoldEnsemble& kept,
                                   std::span<const int32_t> rounds, TunedFit& fit) const {
    const HeldOutPredictions held_out(context_, first, rounds);
    const int64_t rows = context_.examples().rows();
    if (folds_ > 0) {
      fit.validation = context_.folds().kind();
      fit.out_of_fold = by_example(held_out, rows);
    }
    if (context_.params().traits().task != Task::kRegression || held_out.outputs > 1) return {};
    const FoldMatrices& matrices = kept.matrices(0);
    const bool is_apart = folds_ == 0 && inputs_.refit == nullptr;
    return calibrate_intervals(held_out, is_apart ? *matrices.watched.back() : *matrices.whole,
                               inputs_.refit != nullptr ? rows : 0, context_.params(),
                               context_.environment());
  }

  // So that the last score is that of the finished model, to the last digit.
  static void end_curves_with(const std::vector<Scores>& of_sets, std::span<ScoreCurve> curves) {
    const size_t metrics = curves.size() / of_sets.size();
    for (size_t number = 0; number < curves.size(); ++number) {
      const std::span<const Score> scores = of_sets[number / metrics];
      const size_t targets = scores.size() / (metrics + Validator::kLosses);
      curves[number].scores.back() =
          over_targets(scores.subspan(number % metrics * targets, targets));
    }
  }

  void finish(Model& model, IntervalRecord& intervals, TunedFit& fit) const {
    if (inputs_.continuation != nullptr)
      model = inputs_.continuation->followed_by(std::move(model), intervals.trees);
    model.inputs = inputs_.rules;
    report_identifiers(model, context_.examples().rows());
    edit_with(model, intervals.trees, [&] {
      drop_unused_edges(model);
      drop_unused_categories(model);
    });
    if (!intervals.errors.empty()) store_intervals(intervals, model);
    for (const Derivation& each : model.derivations) {
      if (std::holds_alternative<StatisticTable>(each.rule)) fit.statistics.push_back(each.sources);
    }
    if (!options_.is_repeatable()) return;
    fit.plan = FitPlan{inputs_.choice.encoding, folds_, inputs_.choice.is_consecutive,
                       context_.labels().guiding.has_value()}
                   .text();
  }

  TuningContext& context_;
  const FinalInputs& inputs_;
  const FitOptions& options_;
  bool stops_early_;
  std::shared_ptr<Encoder> encoder_;
  double work_ = 0;
  Schedule schedule_{};
  int32_t folds_ = 0;
  std::vector<std::optional<float>> rates_;  // that a callback set in each round
};

}  // namespace

int32_t patience_for(double step) {
  constexpr double kSumOfSteps = 2;
  return static_cast<int32_t>(clamped(kSumOfSteps / greater(step, 1e-9), 20.0, 60.0));
}

std::unique_ptr<Booster> booster_of(Params params, Model model) {
  std::erase_if(params.eval_metric, is_named_score);
  auto booster = std::make_unique<Booster>(params, Model());
  booster->set_model(std::move(model));
  return booster;
}

TunedFit train_final_model(TuningContext& context, const FinalInputs& inputs) {
  return FinalTraining(context, inputs).run();
}

}  // namespace hornbeam
