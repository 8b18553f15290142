#include <numeric>

#include "train/objectives/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// Its base score is a margin already.
class Softmax final : public Objective {
 public:
  explicit Softmax(const Params& params) : Objective(params), classes_(params.num_class) {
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
    const float* labels = fields.labels.data();
    const double weight = total_weight(context, fields);
    std::vector<double> logarithms(classes_);
    for (int32_t label = 0; label < classes_; ++label) {
      const double of_class =
          weighted_sum(context, fields, LabelEquals{static_cast<float>(label)}, labels, labels);
      logarithms[label] = portable_log((weight > 0 ? of_class / weight : 0) + kShareOfAbsentClass);
    }
    const double mean = std::accumulate(logarithms.begin(), logarithms.end(), 0.0) / classes_;
    for (double& logarithm : logarithms) logarithm -= mean;
    return {logarithms.begin(), logarithms.end()};
  }

  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    context.arrays().run(
        SoftmaxGradients{
            {margins, fields.rows, classes_}, {fields.labels.data(), weights_of(fields)}, out},
        fields.rows);
  }

  bool gives_planes_singly() const override { return true; }

  void gradients_of(const Context& context, const RowFields& fields, const float* margins,
                    int32_t output, GradientPair* out) override {
    const int64_t rows = fields.rows;
    norms_.ensure(context.memory(), 2 * rows);
    float* peaks = norms_.data();
    float* totals = peaks + rows;
    if (output == 0)
      context.arrays().run(SoftmaxNorms{{margins, rows, classes_}, peaks, totals}, rows);
    context.arrays().run(ClassGradients{margins + output * rows,
                                        peaks,
                                        totals,
                                        output,
                                        {fields.labels.data(), weights_of(fields)},
                                        out},
                         rows);
  }

 private:
  int32_t classes_;
  Buffer<float> norms_;
};

}  // namespace

std::unique_ptr<Objective> make_softmax_objective(const Params& params) {
  return std::make_unique<Softmax>(params);
}

}  // namespace hornbeam
