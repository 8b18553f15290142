#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/model.h"

// LightGBM's text files. docs/from-lightgbm.md says what is converted, and how.
namespace hornbeam::lightgbm {

// What the file leaves out about the frame that the model was trained on. Empty if it is not known.
struct FrameColumns {
  std::vector<std::string> names;                        // with their spaces
  std::optional<std::vector<int32_t>> category_columns;  // ascending
};

bool is_text_model(std::string_view text);

// Throws an InputError if the text is damaged, or if no model of ours would predict the same.
Model read_text_model(std::string_view text, const FrameColumns& frame = {});

}  // namespace hornbeam::lightgbm
