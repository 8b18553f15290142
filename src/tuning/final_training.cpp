#include "tuning/final_training.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/caller.h"
#include "math/elementary.h"
#include "model/edits.h"
#include "model/shrink.h"
#include "model/tree_columns.h"
#include "model/tree_statistics.h"
#include "tuning/blend.h"
#include "tuning/blend_weights.h"
#include "tuning/final_schedule.h"
#include "tuning/held_out.h"
#include "tuning/input_choice.h"
#include "tuning/size_limit.h"

namespace hornbeam {
namespace {

constexpr int32_t kMostFoldsToRefit = 6;
constexpr double kWeakShare = 0.3;  // of the mean gain in the last rounds
constexpr int64_t kLeastBytesForFullIntervals = 200'000;
// The share of loss on new categories that is accepted for learning the known ones.
constexpr double kCostOfKnownCategories = 0.04;
// Of the trees' bytes. Pruning so little hardly changes a model, so its scores still hold.
constexpr double kPrunedForSize = 0.12;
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

void report_unused_columns(const Model& model, const TuningContext& context) {
  const Schema& schema = context.examples().schema();
  if (schema.categories.empty()) return;
  const ColumnsInUse in_use(model);
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    if (std::ranges::binary_search(in_use.columns, column)) continue;
    const int64_t categories = schema.categories[column].size();
    if (categories >= kFewestValidationRows && 2 * categories > context.examples().rows()) {
      warn(model.schema.describe(column) +
           " is left out, because its values hardly repeat and so tell nothing of new rows");
    } else if (std::ranges::count(context.encodings().too_large(), column) > 0) {
      warn(model.schema.describe(column) +
           " is left out, because its categories do not fit in max_model_size");
    }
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

class FinalTraining {
 public:
  FinalTraining(TuningContext& context, const FinalInputs& inputs)
      : context_(context),
        last_(inputs.refit != nullptr ? *inputs.refit : context),
        inputs_(inputs),
        options_(context.options()),
        schedule_(context, inputs) {}

  TunedFit run() {
    std::vector<Trained> kinds;
    kinds.reserve(schedule_.kinds.size());
    for (const FinalSchedule::Kind& kind : schedule_.kinds) kinds.push_back(train(kind));
    if (options_.model_bytes && !inputs_.plan) cut_rounds_to_size(kinds);
    Trained& plain = kinds.front();
    const Params params = params_in(last_, plain.plan);
    TunedFit fit{.settings = last_.defaults().chosen_in(params),
                 .rounds = plain.plan.rounds,
                 .models = schedule_.models};
    IntervalRecord intervals = use_held_out_rows(kinds, fit);
    for (Trained& kind : kinds) {
      if (refits_leaves(kind)) kind.kept().refit_leaves(kind.plan.rounds);
    }
    Model model = blend(kinds, intervals.trees);
    if (options_.model_bytes) fit_to_size(model, intervals);
    if (params.traits().keeps_total && !options_.objective) {
      match_totals(model, last_.examples(),
                   last_.margins_of(*booster_of(params, model), last_.examples().content));
    }
    if (context_.has_evaluation_sets() && !plain.second)
      end_curves_with(context_.evaluate(*booster_of(params, model)), fit.curves);
    finish(model, intervals);
    report_unused_columns(model, last_);
    for (const Derivation& each : model.derivations) {
      if (std::holds_alternative<StatisticTable>(each.rule)) fit.statistics.push_back(each.sources);
    }
    record_kinds(kinds, fit);
    fit.booster = booster_of(params, std::move(model));
    return fit;
  }

 private:
  struct Trained {
    KindPlan plan;
    std::shared_ptr<Encoder> encoder;  // of the ensemble that is kept
    FoldEnsemble first;
    std::optional<FoldEnsemble> second{};
    std::vector<int32_t> rounds{};  // by target

    FoldEnsemble& kept() { return second ? *second : first; }
  };

  Params params_in(const TuningContext& context, const KindPlan& plan) const {
    const double step = schedule_.kinds.front().step;
    Params params =
        params_of_kind(plan.kind, context.defaults().final_params_for(inputs_.choice.style, step));
    if (plan.kind != ModelKind::kPlain) params.learning_rate = plan.learning_rate;
    if (plan.kind != ModelKind::kPlain && !params.is_symmetric()) params.max_leaves = 0;
    if (plan.kind != ModelKind::kPlain || params.max_leaves == 0)
      limit_leaves(params, plan.max_leaves);
    return params;
  }

  bool hides_known_categories() const {
    return context_.hides_known_categories(inputs_.choice.encoding);
  }

  Trained train(const FinalSchedule::Kind& kind) {
    const std::shared_ptr<Encoder> encoder =
        context_.encoder_for(inputs_.choice.encoding, kind.plan.kind);
    Trained trained{kind.plan, encoder, train_first(kind, *encoder)};
    trained.rounds = rounds_to_keep(trained.first);
    if (schedule_.trains_again) {
      if (&last_ != &context_)
        trained.encoder = last_.encoder_for(inputs_.choice.encoding, kind.plan.kind);
      trained.second = train_again(kind.plan, *trained.encoder, std::ranges::max(trained.rounds));
      for (int32_t& own : trained.rounds) own = lesser(own, trained.second->rounds_trained());
    }
    trained.plan.rounds = std::ranges::max(trained.rounds);
    if (!inputs_.plan) trained.plan.parts = kind.plan.kind == ModelKind::kPlain ? kWeightParts : 0;
    work_done_ += kind.work;
    return trained;
  }

  // Under a time limit, the kinds that are left share the time that is left as they share the work.
  std::optional<Clock::time_point> deadline_for(double work) const {
    const auto end = context_.clock().at_share(kTrainingShareOfTime);
    if (!end) return std::nullopt;
    double left = -work_done_;
    for (const FinalSchedule::Kind& kind : schedule_.kinds) left += kind.work;
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(
                              (*end - Clock::now()) * (left > work ? work / left : 1));
  }

  FoldEnsemble train_on(TuningContext& context, const KindPlan& plan, Encoder& encoder,
                        int32_t members, int32_t folds, const FoldEnsemble::Limits& limits,
                        const RoundCallbacks& callbacks) const {
    const Params params = params_in(context, plan);
    std::vector<FoldMatrices> matrices = context.matrices_for(encoder, members, folds);
    context.add_starts(plan.kind, encoder, params, matrices);
    return context.train("training", encoder, params, std::move(matrices), limits, callbacks);
  }

  // The budget ends it only if the user has set neither the rounds nor the rate.
  FoldEnsemble train_first(const FinalSchedule::Kind& kind, Encoder& encoder) {
    const int32_t members = schedule_.first_members;
    const bool follows_plan = inputs_.plan && kind.plan.kind != ModelKind::kPlain;
    FoldEnsemble::Limits limits{
        follows_plan ? kind.plan.rounds : options_.rounds.value_or(kMostRounds), kNoLimit,
        std::nullopt};
    if (schedule_.stops_early)
      limits.patience = options_.patience.value_or(
          hides_known_categories()
              ? static_cast<int32_t>(lesser<double>(kDistanceToLevels / kind.step, kMostRounds))
              : patience_for(kind.step));
    if (!options_.rounds && !context_.defaults().given_step())
      limits.work = kind.work * members / schedule_.models;
    if (!options_.rounds) limits.leaves = kLeavesToSpare * kind.leaves * members / schedule_.models;
    const double own_share =
        schedule_.trains_again ? members / (members + 1.3 * schedule_.models) : 1;
    limits.deadline = deadline_for(kind.work * own_share);
    deadline_ = deadline_for(kind.work);
    RoundCallbacks callbacks = options_.callbacks;
    if (callbacks.before) {
      callbacks.before = [&](int32_t round, std::optional<float>& rate) {
        const bool stops = options_.callbacks.before(round, rate);
        rates_.push_back(rate);
        return stops;
      };
    }
    return train_on(context_, kind.plan, encoder, members, schedule_.folds, limits, callbacks);
  }

  FoldEnsemble train_again(const KindPlan& plan, Encoder& encoder, int32_t rounds) const {
    RoundCallbacks replay;
    if (!rates_.empty()) {
      replay.before = [&](int32_t round, std::optional<float>& rate) {
        rate = rates_[round];
        return false;
      };
    }
    return train_on(last_, plan, encoder, schedule_.models, 0,
                    {rounds, kNoLimit, std::nullopt, deadline_}, replay);
  }

  // A plan has one number of rounds for all targets.
  std::vector<int32_t> rounds_to_keep(const FoldEnsemble& ensemble) const {
    std::vector<int32_t> rounds = ensemble.best_rounds_by_target();
    const bool gains_more =
        schedule_.stops_early &&
        (schedule_.trains_again || (schedule_.folds > 0 && schedule_.models > 1));
    for (int32_t& own : rounds) {
      if (gains_more)
        own = lesser(ensemble.rounds_trained(), static_cast<int32_t>(kExtraRounds * own));
    }
    // A ranking metric is so noisy that its best round is often an early stroke of luck.
    if (schedule_.stops_early && context_.labels().given.has_queries && !options_.patience)
      rounds = {ensemble.rounds_trained()};
    for (int32_t target = 0;
         schedule_.stops_early && context_.has_unlike_folds() && target < std::ssize(rounds);
         ++target) {
      rounds[target] = ensemble.rounds_if_in_doubt(target).value_or(rounds[target]);
      if (hides_known_categories() && !options_.patience)
        rounds[target] = ensemble.last_round_near(rounds[target], target, kCostOfKnownCategories);
    }
    if (options_.is_repeatable()) std::ranges::fill(rounds, int32_t{std::ranges::max(rounds)});
    return rounds;
  }

  // Weighs the kinds, and returns the margins of their blend.
  HeldOutMargins weigh(std::span<Trained> kinds) const {
    std::vector<HeldOutMargins> margins;
    std::vector<int32_t> parts;
    for (const Trained& kind : kinds) {
      margins.push_back(kind.first.held_out_margins(kind.rounds));
      parts.push_back(kind.plan.parts);
    }
    if (kinds.size() > 1 && !inputs_.plan) {
      int64_t rows = 0;
      for (const std::vector<float>& own : margins.front())
        rows += std::ssize(own) / context_.examples().outputs;
      parts = BlendWeights(kinds.front().first, margins, context_.units_among(rows))
                  .best(std::vector(kinds.size(), true));
      for (size_t at = 0; at < kinds.size(); ++at) kinds[at].plan.parts = parts[at];
    }
    return blended(margins, parts);
  }

  // The trees of the intervals read the columns of the plain ensemble that is kept.
  IntervalRecord use_held_out_rows(std::span<Trained> kinds, TunedFit& fit) const {
    Trained& plain = kinds.front();
    fit.curves = plain.first.curves(plain.rounds);
    if (fit.curves.empty()) return {};
    const HeldOutMargins margins = weigh(kinds);
    const HeldOutPredictions held_out(context_, plain.first, margins);
    const int64_t rows = context_.examples().rows();
    if (plain.plan.parts < kWeightParts) {
      const Scores scores = plain.first.scores_of(margins);
      end_curves_with({scores}, std::span(fit.curves).last(scores.size() - Validator::kLosses));
    }
    if (schedule_.folds > 0) {
      fit.validation = context_.folds().kind();
      fit.out_of_fold = by_example(held_out, rows);
    }
    if (context_.params().traits().task != Task::kRegression || held_out.outputs > 1) return {};
    const FoldMatrices& matrices = plain.kept().matrices(0);
    const bool is_apart = schedule_.folds == 0 && inputs_.refit == nullptr;
    return calibrate_intervals(
        held_out, is_apart ? *matrices.watched.back() : *matrices.whole,
        inputs_.refit != nullptr ? rows : 0, context_.params(),
        options_.model_bytes.value_or(INT64_MAX) < kLeastBytesForFullIntervals,
        context_.environment());
  }

  // Members that lack a large fold gain by seeing it. A refit would lose a constraint or a linear
  // start.
  bool refits_leaves(const Trained& kind) const {
    return schedule_.is_free && schedule_.folds > 0 && schedule_.folds <= kMostFoldsToRefit &&
           !kind.second && kind.plan.kind != ModelKind::kLinear && kind.plan.parts > 0 &&
           kind.rounds.size() == 1 && !context_.params().has_monotone_constraints() &&
           !context_.labels().given.has_queries;
  }

  Model blend(std::span<Trained> kinds, std::vector<Tree>& interval_trees) const {
    std::optional<Blend> blend;
    for (Trained& kind : kinds) {
      if (blend && kind.plan.parts == 0) continue;
      Model model = kind.kept().average(kind.rounds);
      Model start = kind.kept().average_start();
      if (schedule_.is_free) prune_weak_splits(model, kWeakShare, context_.threads());
      edit_with(model, blend ? start.trees : interval_trees, [&] { kind.encoder->decode(model); });
      if (kind.plan.parts == kWeightParts && !blend)
        return with_rounded_statistics(std::move(model));
      if (!blend) blend.emplace(model);
      blend->add(std::move(model), std::move(start),
                 static_cast<float>(kind.plan.parts) / kWeightParts);
    }
    return with_rounded_statistics(blend->take());
  }

  Model with_rounded_statistics(Model model) const {
    if (schedule_.is_free || options_.model_bytes)
      std::ranges::for_each(model.trees, round_statistics);
    return model;
  }

  // The scores and intervals are then found for the rounds that are kept.
  void cut_rounds_to_size(std::span<Trained> kinds) const {
    while (true) {
      TunedFit unused;
      IntervalRecord intervals = use_held_out_rows(kinds, unused);
      Model model = blend(kinds, intervals.trees);
      finish(model, intervals);
      const double share =
          share_that_fits(std::move(model), usable_bytes(*options_.model_bytes), kPrunedForSize);
      if (share >= 1) return;
      int32_t most = 1;
      for (const Trained& kind : kinds) most = greater(most, kind.plan.rounds);
      const int64_t kept = fewer_rounds(most, share, options_);
      for (Trained& kind : kinds) {
        kind.plan.rounds = greater(1, static_cast<int32_t>(kind.plan.rounds * kept / most));
        for (int32_t& own : kind.rounds) own = lesser(own, kind.plan.rounds);
      }
    }
  }

  // This comes before the model is scored, and so finishes copies of it to learn their size.
  void fit_to_size(Model& model, const IntervalRecord& intervals) const {
    shrink_to_size(model, usable_bytes(*options_.model_bytes), [&](Model pruned) {
      IntervalRecord own = intervals;
      finish(pruned, own);
      return std::ssize(write_model(pruned, ModelFormat::kCompact));
    });
  }

  void record_kinds(std::span<const Trained> kinds, TunedFit& fit) const {
    FitPlan plan{inputs_.choice.encoding,
                 schedule_.folds,
                 inputs_.choice.is_consecutive,
                 context_.labels().guiding.has_value(),
                 schedule_.is_free,
                 {},
                 options_.model_bytes};
    for (const Trained& kind : kinds) {
      if (kind.plan.parts > 0 || plan.kinds.empty()) plan.kinds.push_back(kind.plan);
      if (kind.plan.parts > 0)
        fit.weights.emplace_back(name_of(kind.plan.kind),
                                 static_cast<double>(kind.plan.parts) / kWeightParts);
    }
    if (std::ranges::count(plan.kinds, ModelKind::kCombined, &KindPlan::kind) == 0)
      plan.encoding.combinations.clear();
    // The parameters of the plain kind alone would give another model.
    if (options_.is_repeatable() || kinds.size() > 1) fit.plan = plan.text();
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

  void finish(Model& model, IntervalRecord& intervals) const {
    last_.scale().restore(model);
    drop_unused_derivations(model, intervals.trees);
    if (inputs_.continuation != nullptr)
      model = inputs_.continuation->followed_by(std::move(model), intervals.trees);
    model.inputs = inputs_.rules;
    edit_with(model, intervals.trees, [&] {
      drop_unused_edges(model);
      drop_unused_categories(model);
    });
    if (!intervals.errors.empty()) store_intervals(intervals, model);
  }

  TuningContext& context_;
  TuningContext& last_;  // whose rows the kept ensembles train on
  const FinalInputs& inputs_;
  const FitOptions& options_;
  FinalSchedule schedule_;
  double work_done_ = 0;
  std::optional<Clock::time_point> deadline_;  // of the kind that is being trained
  std::vector<std::optional<float>> rates_;    // that a callback set in each round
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
