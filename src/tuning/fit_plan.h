#pragma once

#include <string>

#include "tuning/encoding_choice.h"
#include "tuning/model_kinds.h"

namespace hornbeam {

// One kind of model in the final blend.
struct KindPlan {
  ModelKind kind;
  float learning_rate;
  int32_t max_leaves;
  int32_t rounds = 0;
  int32_t parts = 0;  // of kWeightParts
};

// What a fit chose besides its parameters. The two together give the same model again, with no
// trials and whatever the clock says.
struct FitPlan {
  EncodingSpec encoding;
  int32_t folds = 0;  // 0 if no row is held out
  bool is_consecutive = false;
  bool clips_labels = false;
  bool is_free = false;  // whether the model could be pruned, and its leaves refitted
  std::vector<KindPlan>
      kinds;  // the plain one first, whose parameters are given apart from the plan
  std::optional<int64_t> model_bytes;

  // JSON, with a version.
  std::string text() const;
  static FitPlan from(const std::string& text, const Schema& schema);
};

}  // namespace hornbeam
