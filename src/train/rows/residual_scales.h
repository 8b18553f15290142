#pragma once

#include <vector>

#include "compute/context.h"
#include "data/row_fields.h"
#include "math/losses/robust.h"
#include "train/rows/fields_cache.h"

namespace hornbeam {

// Measures labels and residuals in ways that a few outliers cannot move. Collective.
class ResidualScales {
 public:
  // Weighted. Of two middle labels it is the lower.
  float median(const Context& context, const RowFields& fields, int32_t column);

  // Of one plane of margins. Its `typical` is 0 if all residuals are.
  ResidualScale measure(const Context& context, const RowFields& fields, const float* margins,
                        int32_t column);

 private:
  struct Labels {
    double weight;
    float median;
    float largest_residual;
  };

  static Labels summarize(const Context& context, const RowFields& fields, int32_t column);
  const Labels& labels_of(const Context& context, const RowFields& fields, int32_t column);

  FieldsCache<std::vector<Labels>> columns_;
};

}  // namespace hornbeam
