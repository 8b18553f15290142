#include <numeric>

#include "train/objectives/families.h"
#include "train/objectives/linked_objective.h"
#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

SoftmaxRows normalize(Arrays& arrays, ClassPlanes margins, Buffer<float>& scratch) {
  const auto [planes, rows, classes] = margins;
  scratch.ensure(arrays.memory(), 2 * rows);
  float* peaks = scratch.data();
  float* totals = peaks + rows;
  arrays.run(SoftmaxPeaks{planes, planes + (classes - 1) * rows, peaks}, rows);
  for (int32_t label = 1; label < classes - 1; ++label) {
    arrays.run(SoftmaxPeaks{peaks, planes + label * rows, peaks}, rows);
  }
  arrays.run(FillFloats{totals, 0}, rows);
  for (int32_t label = 0; label < classes; ++label) {
    arrays.run(SoftmaxTotals{planes + label * rows, peaks, totals}, rows);
  }
  return {peaks, totals};
}

// Its base score is a margin already.
class Softmax final : public LinkedObjective {
 public:
  Softmax(const Params& params, bool predicts_class)
      : LinkedObjective(params, "mlogloss", Link::kIdentity),
        classes_(params.num_class),
        predicts_class_(predicts_class) {
    if (classes_ < 1) throw InputError(name(), " needs the parameter num_class");
  }

  int32_t outputs(int32_t /*label_columns*/) const override { return classes_; }

  void check(const Context& context, const RowFields& fields) const override {
    check_one_label_column(context, fields, name());
    check_weights_are_per_row(context, fields, name());
    check_labels(context, fields, class_numbers(classes_), name());
  }

  // The logarithms of the classes' shares, centred.
  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    constexpr double kShareOfAbsentClass = 1e-6;
    RowSums sums;
    const float* labels = fields.labels.data();
    const double weight = sums.weight(context, fields, labels);
    std::vector<double> logarithms(classes_);
    for (int32_t label = 0; label < classes_; ++label) {
      const double of_class =
          sums.weighted(context, fields, LabelEquals{static_cast<float>(label)}, labels, labels);
      logarithms[label] = portable_log((weight > 0 ? of_class / weight : 0) + kShareOfAbsentClass);
    }
    const double mean = std::accumulate(logarithms.begin(), logarithms.end(), 0.0) / classes_;
    for (double& logarithm : logarithms) logarithm -= mean;
    return {logarithms.begin(), logarithms.end()};
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    const int64_t rows = fields.rows;
    const SoftmaxRows softmax = normalize(context.arrays(), {margins, rows, classes_}, scratch_);
    for (int32_t label = 0; label < classes_; ++label) {
      context.arrays().run(
          SoftmaxGradients{softmax, margins + label * rows, fields.labels.data(),
                           weights_of(fields), out + label * rows, static_cast<float>(label)},
          rows);
    }
  }

  int32_t predict(Arrays& arrays, float* margins, int64_t rows, int32_t outputs) const override {
    if (!predicts_class_) {
      prepare_for_metrics(arrays, margins, rows, outputs);
      return outputs;
    }
    arrays.run(PickClass{{margins, rows, outputs}, margins}, rows);
    return 1;
  }

  void prepare_for_metrics(Arrays& arrays, float* margins, int64_t rows,
                           int32_t outputs) const override {
    Buffer<float> scratch;  // not the member, because threads predict at once
    const SoftmaxRows softmax = normalize(arrays, {margins, rows, outputs}, scratch);
    for (int32_t label = 0; label < outputs; ++label) {
      arrays.run(ApplySoftmax{softmax, margins + label * rows}, rows);
    }
  }

 private:
  int32_t classes_;
  bool predicts_class_;
  Buffer<float> scratch_;
};

}  // namespace

std::unique_ptr<Objective> make_softmax_objective(const Params& params) {
  const bool predicts_class = params.objective == "multi:softmax";
  if (!predicts_class && params.objective != "multi:softprob") return nullptr;
  return std::make_unique<Softmax>(params, predicts_class);
}

}  // namespace hornbeam
