#include "fit/named_scores.h"

#include <algorithm>
#include <cmath>

#include "math/elementary.h"

namespace hornbeam {
namespace {

struct ScoredLabels {
  const RowFields& fields;
  const float* predictions;
  int32_t outputs;
  float threshold;  // above which one output says "yes"

  double label(int64_t row) const { return fields.labels.data()[row]; }

  // Of term(label, row).
  template <class Term>
  double mean(const Term& term) const {
    double sum = 0;
    double weights = 0;
    for (int64_t row = 0; row < fields.rows; ++row) {
      const double weight = weight_of(row);
      if (weight > 0) sum += weight * term(label(row), row);
      weights += weight;
    }
    return sum / weights;
  }

  double weight_of(int64_t row) const {
    return fields.weights.empty() ? 1 : fields.weights.data()[row];
  }

  int32_t decision(int64_t row) const {
    if (outputs == 1) return predictions[row] > threshold ? 1 : 0;
    int32_t best = 0;
    for (int32_t other = 1; other < outputs; ++other) {
      if (predictions[other * fields.rows + row] > predictions[best * fields.rows + row])
        best = other;
    }
    return best;
  }
};

// The weights of the rows that are of a class, that are predicted to be, and that are both.
struct ClassCounts {
  double actual = 0;
  double predicted = 0;
  double right = 0;

  double precision() const { return predicted > 0 ? right / predicted : 0; }
  double recall() const { return actual > 0 ? right / actual : 0; }
  double f1() const { return right > 0 ? 2 * right / (actual + predicted) : 0; }
};

std::vector<ClassCounts> count_classes(const ScoredLabels& rows) {
  std::vector<ClassCounts> counts(greater(rows.outputs, 2));
  for (int64_t row = 0; row < rows.fields.rows; ++row) {
    const double label = rows.label(row);
    if (!(label >= 0 && label < static_cast<double>(counts.size())) || label != std::floor(label)) {
      throw InputError("a metric of classes cannot take the label ", label);
    }
    const int32_t decision = rows.decision(row);
    counts[static_cast<size_t>(label)].actual += rows.weight_of(row);
    counts[decision].predicted += rows.weight_of(row);
    counts[decision].right += decision == label ? rows.weight_of(row) : 0;
  }
  return counts;
}

enum class Average : uint8_t { kBinary, kMacro, kWeighted, kOfActual };

template <double (ClassCounts::*kScore)() const, Average kAverage>
double over_classes(const ScoredLabels& rows) {
  const std::vector<ClassCounts> counts = count_classes(rows);
  if (kAverage == Average::kBinary) return (counts[1].*kScore)();
  double sum = 0;
  double weights = 0;
  for (const ClassCounts& each : counts) {
    const bool occurs = each.actual > 0 || (kAverage == Average::kMacro && each.predicted > 0);
    const double weight = kAverage == Average::kWeighted ? each.actual : occurs ? 1 : 0;
    sum += weight * (each.*kScore)();
    weights += weight;
  }
  return sum / weights;
}

double matthews(const ScoredLabels& rows) {
  ClassCounts total;
  ClassCounts squares;
  for (const ClassCounts& each : count_classes(rows)) {
    total = {total.actual + each.actual, 0, total.right + each.right};
    squares = {squares.actual + each.actual * each.actual,
               squares.predicted + each.predicted * each.predicted,
               squares.right + each.actual * each.predicted};
  }
  const double all = total.actual * total.actual;
  const double spread = (all - squares.actual) * (all - squares.predicted);
  return spread > 0 ? (total.right * total.actual - squares.right) / std::sqrt(spread) : 0;
}

double squared_error(const ScoredLabels& rows) {
  return rows.mean([&](double label, int64_t row) {
    return (label - rows.predictions[row]) * (label - rows.predictions[row]);
  });
}

double r2(const ScoredLabels& rows) {
  const double centre = rows.mean([](double label, int64_t) { return label; });
  const double variance =
      rows.mean([&](double label, int64_t) { return (label - centre) * (label - centre); });
  const double error = squared_error(rows);
  return variance > 0 ? 1 - error / variance : error == 0 ? 1 : 0;
}

// A model of the squared error may predict 0 or less, where a deviance has no value.
double positive(float prediction) { return greater<double>(prediction, 1e-16); }

double poisson_deviance(const ScoredLabels& rows) {
  return rows.mean([&](double label, int64_t row) {
    const double mean = positive(rows.predictions[row]);
    if (label < 0) throw InputError("the Poisson deviance cannot take the label ", label);
    return 2 * ((label > 0 ? label * portable_log(label / mean) : 0) - label + mean);
  });
}

double gamma_deviance(const ScoredLabels& rows) {
  return rows.mean([&](double label, int64_t row) {
    if (label <= 0) throw InputError("the gamma deviance cannot take the label ", label);
    const double ratio = label / positive(rows.predictions[row]);
    return 2 * (ratio - portable_log(ratio) - 1);
  });
}

using Formula = double (*)(const ScoredLabels&);
using enum Average;

constexpr ScoreTraits kOfDecisions{
    .is_maximized = true, .is_at_most_one = true, .counts_decisions = true};
constexpr ScoreTraits kOfDifferences{.ignores_origin = true};

struct NamedScore {
  std::string_view name;
  ScoreTraits traits;
  Formula formula;
  std::string_view built_in{};  // in place of a formula
};

constexpr NamedScore kNamedScores[] = {
    {"accuracy", kOfDecisions, over_classes<&ClassCounts::recall, kWeighted>},
    {"balanced_accuracy", kOfDecisions, over_classes<&ClassCounts::recall, kOfActual>},
    {"f1", kOfDecisions, over_classes<&ClassCounts::f1, kBinary>},
    {"f1_macro", kOfDecisions, over_classes<&ClassCounts::f1, kMacro>},
    {"f1_micro", kOfDecisions, over_classes<&ClassCounts::recall, kWeighted>},
    {"f1_weighted", kOfDecisions, over_classes<&ClassCounts::f1, kWeighted>},
    {"precision", kOfDecisions, over_classes<&ClassCounts::precision, kBinary>},
    {"precision_macro", kOfDecisions, over_classes<&ClassCounts::precision, kMacro>},
    {"recall", kOfDecisions, over_classes<&ClassCounts::recall, kBinary>},
    {"recall_macro", kOfDecisions, over_classes<&ClassCounts::recall, kMacro>},
    {"matthews_corrcoef", kOfDecisions, matthews},
    {"roc_auc", {true, true}, nullptr, "auc"},
    {"log_loss", {}, nullptr, "logloss"},
    {"brier", {}, squared_error},
    {"r2", {.is_maximized = true, .is_at_most_one = true, .ignores_origin = true}, r2},
    {"mean_squared_error", kOfDifferences, squared_error},
    {"root_mean_squared_error", kOfDifferences, nullptr, "rmse"},
    {"root_mean_squared_log_error", {}, nullptr, "rmsle"},
    {"mean_absolute_error", kOfDifferences, nullptr, "mae"},
    {"mean_absolute_percentage_error", {}, nullptr, "mape"},
    {"mean_poisson_deviance", {}, poisson_deviance},
    {"mean_gamma_deviance", {}, gamma_deviance}};

// A function's name may end in "_score", and the name of a loss as a scorer begins with "neg_".
const NamedScore* find_named(std::string_view name) {
  const bool is_negated = name.starts_with("neg_");
  if (is_negated) name.remove_prefix(4);
  if (name.ends_with("_score")) name.remove_suffix(6);
  const auto* found = std::ranges::find(kNamedScores, name, &NamedScore::name);
  return found == std::end(kNamedScores) || (is_negated && found->traits.is_maximized) ? nullptr
                                                                                       : found;
}

class NamedMetric final : public Metric {
 public:
  NamedMetric(const std::string& name, const NamedScore& score, const Params& params)
      : Metric(name), score_(score), objective_(params.traits()) {
    const bool has_classes = objective_.task == Task::kMulticlass;
    if (score.traits.counts_decisions && !objective_.is_classifier() &&
        objective_.link != Link::kLogit) {
      throw InputError(description(), " is for classes, which ", params.objective,
                       " does not predict");
    }
    if (has_classes &&
        (score.name == "f1" || score.name == "precision" || score.name == "recall")) {
      throw InputError(description(), " is for two classes: use ", score.name, "_macro");
    }
    if (score.formula != nullptr) return;
    built_in_ = make_metric(
        has_classes && score.built_in == "logloss" ? "mlogloss" : std::string(score.built_in),
        params);
  }

  double measure(const Context& context, const RowFields& fields, const float* predictions,
                 int32_t outputs) override {
    if (!built_in_ && !score_.traits.counts_decisions) check_outputs(outputs, 1);
    const double value = built_in_ ? built_in_->measure(context, fields, predictions, outputs)
                                   : score_.formula({fields, predictions, outputs,
                                                     objective_.predicts_log_odds() ? 0 : 0.5F});
    return name().starts_with("neg_") ? -value : value;
  }

 private:
  const NamedScore& score_;
  const ObjectiveTraits& objective_;
  std::unique_ptr<Metric> built_in_;
};

}  // namespace

bool is_named_score(std::string_view name) { return find_named(name) != nullptr; }

std::optional<bool> score_is_maximized(std::string_view name) {
  const NamedScore* score = find_named(name);
  if (score == nullptr) return std::nullopt;
  return score->traits.is_maximized || name.starts_with("neg_");
}

DescribedMetric make_score(const std::string& name, const Params& params) {
  if (const NamedScore* score = find_named(name)) {
    ScoreTraits traits = score->traits;
    traits.is_maximized = score_is_maximized(name) == true;
    return {std::make_unique<NamedMetric>(name, *score, params), traits};
  }
  const std::optional<bool> maximized = is_maximized(name);
  try {
    return {make_metric(name, params),
            {maximized == true, maximized == true && !name.starts_with("ams"),
             name.starts_with("error") || name == "merror", ignores_origin(name)}};
  } catch (const InputError& error) {
    if (maximized) throw;
    std::string choices;
    for (const NamedScore& score : kNamedScores) choices += join_text(", ", score.name);
    throw InputError(error.what(), choices);
  }
}

}  // namespace hornbeam
