#include "train/objectives/families.h"
#include "train/rows/field_checks.h"
#include "train/rows/fields_cache.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

class Normal final : public Objective {
 public:
  using Objective::Objective;

  int32_t outputs(int32_t /*label_columns*/) const override { return 2; }

  void check(const Context& context, const RowFields& fields) const override {
    check_one_label_column(context, fields, name());
    Objective::check(context, fields);
  }

  std::vector<float> estimate_base_score(const Context& context, const RowFields& fields) override {
    const Moments labels = moments(context, fields);
    return {static_cast<float>(labels.mean),
            static_cast<float>(portable_log(labels.variance + labels.least_variance()))};
  }

  // The hessian in the mean is one over the variance. For labels in a small unit, `lambda` and
  // `min_child_weight` would outweigh all rows, so a variance above 4 counts as 4.
  void gradients(const Context& context, const RowFields& fields, const float* margins,
                 int32_t /*round*/, GradientPair* out) override {
    const Moments labels = moments(context, fields);
    const NormalRows rows{margins, margins + fields.rows, fields.labels.data(), weights_of(fields)};
    context.arrays().run(NormalGradients{rows, labels.least_variance(),
                                         greater(labels.variance / 4, 1.0), out, out + fields.rows},
                         fields.rows);
  }

 private:
  struct Moments {
    double mean;
    double variance;

    double least_variance() const {
      return 0x1p-23 * (variance > 0 ? greater(variance, 0x1p-80) : 1);
    }
  };

  Moments moments(const Context& context, const RowFields& fields) {
    return moments_.get(context, fields, [&] {
      const double mean = label_mean(context, fields, LabelItself{}, 0);
      return Moments{mean, label_mean(context, fields, LabelDeviationSquared{mean}, 0)};
    });
  }

  FieldsCache<Moments> moments_;
};

}  // namespace

std::unique_ptr<Objective> make_normal_objective(const Params& params) {
  return std::make_unique<Normal>(params);
}

}  // namespace hornbeam
