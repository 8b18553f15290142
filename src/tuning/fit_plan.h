#pragma once

#include <string>

#include "tuning/encoding_choice.h"

namespace hornbeam {

// What a fit chose besides its parameters. The two together give the same model again, with no
// trials and whatever the clock says.
struct FitPlan {
  EncodingSpec encoding;
  int32_t folds = 0;  // 0 if no row is held out
  bool is_consecutive = false;
  bool clips_labels = false;

  // JSON, with a version.
  std::string text() const;
  static FitPlan from(const std::string& text);
};

}  // namespace hornbeam
