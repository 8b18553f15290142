#pragma once

#include "base/portable.h"
#include "math/elementary.h"
#include "math/gradient.h"
#include "math/kernel_list.h"

namespace hornbeam {

// Weights that may be absent, read without a branch so that loops vectorise either way.
class RowWeights {
 public:
  // If `weights` is null, all weigh 1, and `stand_in`, an array as long, is read and ignored.
  RowWeights(const float* weights, const float* stand_in)
      : values_(weights != nullptr ? weights : stand_in),
        kept_bits_(weights != nullptr ? ~0U : 0U),
        added_bits_(weights != nullptr ? 0U : bits_as<uint32_t>(1.0F)) {}

  HB_PORTABLE float operator[](int64_t row) const {
    return bits_as<float>((bits_as<uint32_t>(values_[row]) & kept_bits_) | added_bits_);
  }

 private:
  const float* values_;
  uint32_t kept_bits_;
  uint32_t added_bits_;
};

// A row of weight 0 is no row, even if its value overflowed.
template <class T>
HB_PORTABLE T weighted(T value, T weight) {
  const T product = value * weight;
  return weight == 0 ? 0 : product;
}

// Field by field, because GCC does not vectorise the assignment of a struct.
HB_PORTABLE void store_weighted(GradientPair& out, float gradient, float hessian, float weight) {
  out.gradient = weighted(gradient, weight);
  out.hessian = weighted(hessian, weight);
}

// Copies the values of rows that have weight, and puts `filler` in place of the others.
struct MaskWeightless {
  const float* values;
  const float* weights;
  float* out;
  float filler;

  HB_PORTABLE void operator()(int64_t row) const {
    out[row] = weights[row] == 0 ? filler : values[row];
  }
};

template <class Term>
struct RowTerms {
  Term term;
  const float* predictions;
  const float* labels;
  RowWeights weights;

  HB_PORTABLE double operator()(int64_t row) const {
    return weighted<double>(term(predictions[row], labels[row]), weights[row]);
  }
};

struct LabelItself {
  HB_PORTABLE double operator()(float /*prediction*/, float label) const { return label; }
};

struct LabelSquared {
  HB_PORTABLE double operator()(float /*prediction*/, float label) const {
    return static_cast<double>(label) * label;
  }
};

struct LabelLog1p {
  HB_PORTABLE double operator()(float /*prediction*/, float label) const {
    return portable_log1p<double>(label);
  }
};

struct LabelEquals {
  float value;

  HB_PORTABLE double operator()(float /*prediction*/, float label) const {
    return label == value ? 1.0F : 0.0F;
  }
};

template <class... Terms>
using RowTermsOf = KernelList<RowTerms<Terms>...>;

}  // namespace hornbeam
