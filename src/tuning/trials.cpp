#include "tuning/trials.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/caller.h"
#include "tuning/blend_weights.h"
#include "tuning/combination_choice.h"
#include "tuning/linear_start.h"

namespace hornbeam {
namespace {

constexpr double kTrialStep = 0.2;
constexpr double kShareOfBudget = 0.07;
constexpr int32_t kTrialPatience = 12;
constexpr int32_t kTrialFolds = 4;

// A trial that its budget cut short is taken to have had this much further to go.
constexpr double kUnfinishedStretch = 1.5;

// Of a time limit.
constexpr double kShareOfTime = 0.35;

// Random folds mislead if they show this share less loss than consecutive ones.
constexpr double kWideGap = 0.04;

// Beyond a few rows, the work limits a model, and the kinds of a blend take it from one another.
// So they do with the room in a small file.
constexpr double kGainWorthSharing = 0.04;
constexpr int64_t kAmpleModelBytes = 500'000;

class Trials {
 public:
  explicit Trials(TuningContext& context)
      : context_(context),
        defaults_(context.defaults()),
        data_(first_data()),
        noise_(0.5 / std::sqrt(validation_units())),
        best_(run({}, data_)) {}

  Choice choose() {
    attempt_encoding(encodings().with_words(data_.spec));
    if (context_.has_unlike_folds() && !context_.has_evaluation_sets())
      attempt_encoding(
          encodings().without_entity_columns(data_.spec, context_.labels().given.groups));
    // Trees carry the latest level of a time on to all later rows, which pays only if there is a
    // trend.
    if (context_.folds().kind() != Validation::kRandom || context_.has_evaluation_sets())
      attempt_encoding(EncodingChoice::with_calendars_alone(data_.spec), 0);
    if (!defaults_.is_given("max_depth")) choose_depth();
    choose_encoding();
    if (!defaults_.is_given("random_thresholds")) choose_thresholds();
    if (!defaults_.is_given("colsample_bynode")) choose_column_share();
    // If trees may have learnt nothing that carries over, another kind would lead only by chance.
    const bool is_in_doubt = context_.has_unlike_folds() && best_.ensemble.rounds_if_in_doubt(0);
    const bool hides_known = context_.hides_known_categories(data_.spec);
    if (hides_known)
      best_.convergence.distance = greater(best_.convergence.distance, kDistanceToLevels);
    std::vector<KindChoice> kinds = context_.may_blend() && !is_in_doubt && !hides_known
                                        ? choose_kinds()
                                        : std::vector<KindChoice>();
    return {data_.spec, best_.style, best_.convergence,
            context_.folds().kind() == Validation::kConsecutive, std::move(kinds)};
  }

 private:
  // The rows that trials of one encoding share.
  struct TrialData {
    EncodingSpec spec;
    std::shared_ptr<Encoder> encoder;
    ModelKind kind;
    std::vector<FoldMatrices> matrices;
  };

  struct Result {
    TreeStyle style;
    Convergence convergence;
    FoldEnsemble ensemble;
  };

  const EncodingChoice& encodings() const { return context_.encodings(); }

  int32_t folds() const {
    const int64_t most = context_.folds().most_folds();
    const bool is_given = context_.folds().kind() == Validation::kGiven;
    return static_cast<int32_t>(is_given ? most : lesser<int64_t>(kTrialFolds, most));
  }

  // Few rows need every fold to validate on, and many rows need only one. Stretches of rows,
  // times and groups differ more than random folds do, so they count as few.
  int32_t models() const {
    const int64_t rows = context_.examples().rows();
    const Validation kind = context_.folds().kind();
    const bool are_few = context_.folds().units() < kFewRows || kind == Validation::kConsecutive ||
                         kind == Validation::kTime;
    const int32_t wanted = are_few                                        ? kTrialFolds
                           : rows < 200'000 && !defaults_.has_many_rows() ? 2
                                                                          : 1;
    return context_.has_evaluation_sets() ? wanted : lesser(wanted, folds());
  }

  bool has_time() const {
    const std::optional<Clock::time_point> end = context_.clock().at_share(kShareOfTime);
    return !end || Clock::now() < *end;
  }

  TrialData data_for(const EncodingSpec& spec, int32_t count,
                     ModelKind kind = ModelKind::kPlain) const {
    TrialData data{spec, context_.encoder_for(spec, kind), kind};
    data.matrices = context_.matrices_for(*data.encoder, count, folds());
    for (FoldMatrices& fold : data.matrices) {
      fold.watched = {fold.watched.back()};
      fold.labels = {fold.labels.back()};
    }
    return data;
  }

  EncodingSpec first_encoding() const {
    if (context_.has_evaluation_sets() || context_.folds().kind() == Validation::kRandom)
      return encodings().first();
    constexpr int32_t kEnoughFolds = 8;
    std::vector<Fold> some;
    some.reserve(kEnoughFolds);
    for (int32_t number = 0; number < lesser(folds(), kEnoughFolds); ++number)
      some.push_back(context_.folds().fold(number, folds()));
    return encodings().first_for(some);
  }

  TrialData first_data() const {
    const bool is_in_doubt =
        !context_.has_evaluation_sets() && !context_.options().shuffle &&
        context_.folds().kind() == Validation::kRandom &&
        neighbours_are_alike(context_.examples().table(), context_.examples().signal());
    if (is_in_doubt) choose_folds();
    TrialData data = data_for(first_encoding(), models());
    context_.set_budget(data.matrices.front());
    return data;
  }

  // Both kinds of fold hold out every row, so their scores can be compared.
  void choose_folds() const {
    const auto run_on = [&](bool is_consecutive) {
      context_.folds().set_consecutive(is_consecutive);
      const TrialData data = data_for(first_encoding(), folds());
      context_.set_budget(data.matrices.front());
      return run({}, data, is_consecutive ? 0.7 * kShareOfTime : 0.35 * kShareOfTime).ensemble;
    };
    const FoldEnsemble random = run_on(false);
    const FoldEnsemble consecutive = run_on(true);
    const double gap = random.gain_over(consecutive, Validator::kPacing);
    const bool misleads =
        gap > kWideGap + 1 / std::sqrt(static_cast<double>(context_.examples().rows()));
    context_.folds().set_consecutive(misleads);
    if (!misleads) return;
    warn(join_text(
        "neighbouring rows are so alike that random folds show ", std::lround(100 * gap),
        "% less loss than folds of consecutive rows, so consecutive folds choose and score the "
        "model. Give the groups or the time if the rows have them. If new rows will be a "
        "random sample of the same ones, use shuffle=True (--shuffle)"));
  }

  double validation_units() const {
    const int64_t each = data_.matrices.front().watched.back()->content()->fields.rows();
    return context_.units_among(context_.has_evaluation_sets() ? each
                                                               : each * std::ssize(data_.matrices));
  }

  Result run(const TreeStyle& style, const TrialData& data,
             double share_of_time = kShareOfTime) const {
    Params params = params_of_kind(data.kind, defaults_.params_for(style, kTrialStep));
    params.learning_rate = defaults_.rate_for(kTrialStep);
    std::vector<FoldMatrices> matrices = data.matrices;
    context_.add_starts(data.kind, *data.encoder, params, matrices);
    FoldEnsemble ensemble =
        context_.train("trials", *data.encoder, params, std::move(matrices),
                       {INT32_MAX, kShareOfBudget * context_.budget(), kTrialPatience,
                        context_.clock().at_share(share_of_time)});
    const double stretch = ensemble.has_converged() ? 1 : kUnfinishedStretch;
    const Convergence convergence{stretch * kTrialStep * ensemble.best_rounds(),
                                  ensemble.work_per_member_round(),
                                  ensemble.leaves_per_member_round()};
    return {style, convergence, std::move(ensemble)};
  }

  // Whether it became the best, which takes a lead of `lead` times the noise.
  bool attempt(const TreeStyle& style, const TrialData& data, double lead) {
    if (!has_time()) return false;
    Result result = run(style, data);
    if (result.ensemble.gain_over(best_.ensemble) <= lead * noise_) return false;
    best_ = std::move(result);
    return true;
  }

  template <class Value>
  bool attempt_with(Value TreeStyle::* member, Value value, double lead = 1) {
    TreeStyle style = best_.style;
    style.*member = value;
    return attempt(style, data_, lead);
  }

  void attempt_encoding(const std::optional<EncodingSpec>& spec, double lead = 1) {
    if (!spec || !has_time()) return;
    TrialData data = data_for(*spec, models());
    if (attempt(best_.style, data, lead)) data_ = std::move(data);
  }

  // A sign of noisy labels, which call for less capacity rather than more.
  bool overfits_within(int32_t rounds) const {
    return best_.ensemble.has_converged() && best_.ensemble.best_rounds() <= rounds;
  }

  // Small steps and averaging forgive deep trees more than a trial does, so a tie goes to them.
  void choose_depth() {
    if (!overfits_within(30) && attempt_with(&TreeStyle::depth, 9, 0)) {
      attempt_with(&TreeStyle::depth, 12);
    } else if (attempt_with(&TreeStyle::depth, 4)) {
      attempt_with(&TreeStyle::depth, 2, 2);
    }
  }

  void choose_encoding() {
    // A tie goes to the model that other tools can read.
    attempt_encoding(EncodingChoice::without_calendars(data_.spec), -0.5);
    attempt_encoding(encodings().for_all_categories(data_.spec));
    if (!encodings().has_more_to_offer() || !has_time()) return;
    attempt_encoding(encodings().extended(data_.spec, residuals()));
  }

  // The gradients that the best trial has left.
  std::vector<GradientPair> residuals() {
    return gradients_at(context_.examples(), defaults_.params_for(best_.style, kTrialStep),
                        best_.ensemble.margins(), context_.threads());
  }

  // Absent if the data does not allow that kind.
  std::optional<TrialData> data_of_kind(ModelKind kind) {
    const Examples& examples = context_.examples();
    if (kind == ModelKind::kLinear) {
      // A start cannot be shortened as rounds can, so it must be a small part of a limited model.
      constexpr int64_t kRoomForAStaircase = 1500;
      const Binning& binning = *data_.matrices.front().whole->binning();
      if (!can_start_linear(examples, context_.params(), binning) ||
          kRoomForAStaircase * std::ssize(binning.columns) * examples.outputs >
              context_.options().model_bytes.value_or(INT64_MAX))
        return std::nullopt;
      return TrialData{data_.spec, data_.encoder, kind, data_.matrices};
    }
    if (kind == ModelKind::kCombined) {
      const std::vector<double> gains = best_.ensemble.gains_by_column();
      std::vector<double> importances(examples.schema().columns);
      for (size_t at = 0; const int32_t column : data_.encoder->encoding().columns)
        importances[column] = gains[at++];
      data_.spec.combinations =
          choose_combinations(examples, context_.combinable_columns(), importances, residuals(),
                              context_.params().seed);
      if (data_.spec.combinations.empty()) return std::nullopt;
    }
    return data_for(data_.spec, models(), kind);
  }

  // Each kind gets a trial. From the last on, one stays only if the blend is clearly worse without
  // it. Derived columns cost the user most, since other tools cannot read them.
  std::vector<KindChoice> choose_kinds() {
    const auto margins_of = [](const FoldEnsemble& ensemble) {
      return ensemble.held_out_margins(std::array{ensemble.best_rounds()});
    };
    std::vector<KindChoice> kinds{{ModelKind::kPlain}};
    std::vector<HeldOutMargins> margins{margins_of(best_.ensemble)};
    for (const ModelKind kind : {ModelKind::kLinear, ModelKind::kCombined, ModelKind::kSymmetric}) {
      const std::optional<TrialData> data = has_time() ? data_of_kind(kind) : std::nullopt;
      if (!data) continue;
      const Result result = run(best_.style, *data);
      kinds.push_back({kind, 0, result.convergence});
      margins.push_back(margins_of(result.ensemble));
    }
    BlendWeights weights(best_.ensemble, margins, validation_units());
    std::vector<bool> is_used(kinds.size(), true);
    std::vector<int32_t> parts = weights.best(is_used);
    for (size_t at = kinds.size() - 1; at > 0; --at) {
      is_used[at] = false;
      const std::vector<int32_t> without = weights.best(is_used);
      const double lead = kinds[at].kind == ModelKind::kLinear     ? 0
                          : kinds[at].kind == ModelKind::kCombined ? 0.15
                                                                   : 0.1;
      is_used[at] = parts[at] > 1 && weights.loss(without) - weights.loss(parts) >
                                         lead * noise_ * std::abs(weights.loss(parts));
      if (!is_used[at]) parts = without;
    }
    std::vector<int32_t> plain(kinds.size());
    plain.front() = kWeightParts;
    const bool must_share = context_.examples().rows() >= kFewRows ||
                            context_.options().model_bytes.value_or(INT64_MAX) < kAmpleModelBytes;
    if (must_share && weights.loss(plain) - weights.loss(parts) <
                          kGainWorthSharing * std::abs(weights.loss(plain)))
      return {};
    for (size_t at = 1; at < kinds.size(); ++at) kinds[at].parts = parts[at];
    std::erase_if(kinds, [](const KindChoice& choice) { return choice.parts == 0; });
    return kinds;
  }

  // Some tables need exact thresholds. Others are smooth, and gain by fewer draws if they have
  // rounds to spare.
  void choose_thresholds() {
    if (attempt_with(&TreeStyle::random_thresholds, 0)) return;
    if (best_.ensemble.has_converged()) attempt_with(&TreeStyle::random_thresholds, 1, 0.5);
  }

  void choose_column_share() {
    const bool is_noisy = overfits_within(60) && best_.style.depth <= TreeStyle().depth;
    attempt_with(&TreeStyle::column_share, is_noisy ? 0.25F : 1.0F);
  }

  TuningContext& context_;
  const DefaultParams& defaults_;
  TrialData data_;
  double noise_;  // the share of the loss by which trials differ by chance
  Result best_;
};

}  // namespace

bool can_predict(TuningContext& context, std::span<const int64_t> rows) {
  constexpr int32_t kRounds = 60;
  constexpr double kLeastGain = 0.25;
  const std::shared_ptr<Encoder> encoder = context.encoder_for(context.encodings().first());
  std::vector<FoldMatrices> halves;
  for (size_t half = 0; half < 2; ++half) {
    Fold fold;
    for (size_t place = half; place < rows.size(); place += 2) fold.held_out.push_back(rows[place]);
    for (int64_t row = 0; row < context.examples().rows(); ++row) {
      if (!std::ranges::binary_search(fold.held_out, row)) fold.training.push_back(row);
    }
    halves.push_back(context.matrices_for(*encoder, fold, static_cast<int32_t>(half)));
  }
  Params params =
      context.defaults().params_for({.column_share = 1, .random_thresholds = 0}, kTrialStep);
  params.learning_rate = context.defaults().rate_for(kTrialStep);
  params.eval_metric = {"mae"};
  const FoldEnsemble ensemble = context.train("trials", *encoder, params, std::move(halves),
                                              {kRounds, HUGE_VAL, kTrialPatience});
  return ensemble.gain_since_first_round() >= kLeastGain;
}

Choice choose_by_trials(TuningContext& context) { return Trials(context).choose(); }

}  // namespace hornbeam
