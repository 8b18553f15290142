#include "tuning/trials.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hornbeam {
namespace {

constexpr double kTrialStep = 0.2;
constexpr double kShareOfBudget = 0.07;
constexpr int32_t kTrialPatience = 12;
constexpr int32_t kTrialFolds = 4;

// A trial that its budget cut short is taken to have had this much further to go.
constexpr double kUnfinishedStretch = 1.5;

// Few rows need every fold to judge by, and many rows need only one.
int32_t models_in_trials(int64_t rows) {
  if (rows < 5000) return kTrialFolds;
  return rows < 200'000 ? 2 : 1;
}

class Trials {
 public:
  explicit Trials(Workshop& workshop)
      : workshop_(workshop),
        recipe_(workshop.recipe()),
        ground_(first_ground()),
        luck_(0.5 / std::sqrt(static_cast<double>(judging_rows()))),
        best_(run({}, ground_)) {}

  Choice choose() {
    if (!recipe_.is_given("max_depth")) choose_depth();
    choose_encoding();
    if (!recipe_.is_given("random_thresholds")) choose_thresholds();
    if (!recipe_.is_given("colsample_bynode")) choose_column_share();
    return {ground_.encoder, best_.style, best_.pace};
  }

 private:
  // The rows that trials of one encoding share.
  struct Ground {
    std::shared_ptr<Encoder> encoder;
    std::vector<FoldMatrices> matrices;
  };

  struct Result {
    TreeStyle style;
    Pace pace;
    Committee committee;
  };

  const EncodingChoice& encodings() const { return workshop_.encodings(); }

  Ground ground_for(Encoding encoding) const {
    Ground ground{workshop_.encoder_for(std::move(encoding))};
    const int32_t models = models_in_trials(workshop_.examples().rows());
    ground.matrices = workshop_.matrices_for(*ground.encoder, models, kTrialFolds);
    for (FoldMatrices& fold : ground.matrices) {
      fold.watched = {fold.watched.back()};
      fold.answers = {fold.answers.back()};
    }
    return ground;
  }

  Ground first_ground() const {
    Ground ground = ground_for(encodings().first());
    workshop_.set_budget(ground.matrices.front());
    return ground;
  }

  int64_t judging_rows() const {
    const int64_t each = ground_.matrices.front().watched.back()->content()->fields.rows();
    return workshop_.has_evaluation_sets() ? each : each * std::ssize(ground_.matrices);
  }

  Result run(const TreeStyle& style, const Ground& ground) const {
    Params params = recipe_.params_for(style, kTrialStep);
    params.learning_rate = recipe_.rate_for(kTrialStep);
    Committee committee =
        workshop_.train("trials", *ground.encoder, params, ground.matrices,
                        {INT32_MAX, kShareOfBudget * workshop_.budget(), kTrialPatience});
    const double stretch = committee.has_converged() ? 1 : kUnfinishedStretch;
    const Pace pace{stretch * kTrialStep * committee.best_rounds(),
                    committee.work_per_member_round()};
    return {style, pace, std::move(committee)};
  }

  // Whether it became the best, which takes a lead of `lead` times luck.
  bool attempt(const TreeStyle& style, const Ground& ground, double lead) {
    Result result = run(style, ground);
    if (result.committee.gain_over(best_.committee) <= lead * luck_) return false;
    best_ = std::move(result);
    return true;
  }

  template <class Value>
  bool attempt_with(Value TreeStyle::* member, Value value, double lead = 1) {
    TreeStyle style = best_.style;
    style.*member = value;
    return attempt(style, ground_, lead);
  }

  void attempt_encoding(std::optional<Encoding> encoding) {
    if (!encoding) return;
    Ground ground = ground_for(std::move(*encoding));
    if (attempt(best_.style, ground, 1)) ground_ = std::move(ground);
  }

  // A sign of noisy labels, which call for less capacity rather than more.
  bool overfits_within(int32_t rounds) const {
    return best_.committee.has_converged() && best_.committee.best_rounds() <= rounds;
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
    attempt_encoding(encodings().for_all_categories());
    if (!encodings().has_more_to_offer()) return;
    const std::vector<GradientPair> gradients =
        gradients_at(workshop_.examples(), recipe_.params_for(best_.style, kTrialStep),
                     best_.committee.margins(), workshop_.threads());
    attempt_encoding(encodings().extended(ground_.encoder->encoding(), gradients));
  }

  // Some tables need exact thresholds. Others are smooth, and gain by fewer draws if they have
  // rounds to spare.
  void choose_thresholds() {
    if (attempt_with(&TreeStyle::random_thresholds, 0)) return;
    if (best_.committee.has_converged()) attempt_with(&TreeStyle::random_thresholds, 1, 0.5);
  }

  void choose_column_share() {
    const bool is_noisy = overfits_within(60) && best_.style.depth <= TreeStyle().depth;
    attempt_with(&TreeStyle::column_share, is_noisy ? 0.25F : 1.0F);
  }

  Workshop& workshop_;
  const Recipe& recipe_;
  Ground ground_;
  double luck_;  // the share of the loss by which trials differ by chance
  Result best_;
};

}  // namespace

bool can_predict(Workshop& workshop, std::span<const int64_t> rows) {
  constexpr int32_t kRounds = 60;
  constexpr double kLeastGain = 0.25;
  const std::shared_ptr<Encoder> encoder = workshop.encoder_for(workshop.encodings().first());
  std::vector<FoldMatrices> halves;
  for (size_t half = 0; half < 2; ++half) {
    Fold fold;
    for (size_t place = half; place < rows.size(); place += 2) fold.held_out.push_back(rows[place]);
    for (int64_t row = 0; row < workshop.examples().rows(); ++row) {
      if (!std::ranges::binary_search(fold.held_out, row)) fold.training.push_back(row);
    }
    halves.push_back(workshop.matrices_for(*encoder, fold, static_cast<int32_t>(half)));
  }
  Params params =
      workshop.recipe().params_for({.column_share = 1, .random_thresholds = 0}, kTrialStep);
  params.learning_rate = workshop.recipe().rate_for(kTrialStep);
  params.eval_metric = {"mae"};
  const Committee committee = workshop.train("trials", *encoder, params, std::move(halves),
                                             {kRounds, HUGE_VAL, kTrialPatience});
  return committee.gain_since_first_round() >= kLeastGain;
}

Choice choose_by_trials(Workshop& workshop) { return Trials(workshop).choose(); }

}  // namespace hornbeam
