#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/model.h"

// XGBoost's model files. docs/model-files.md describes them.
namespace hornbeam {

enum class ModelFormat { kJson, kUbjson };

// From "json" or "ubj".
ModelFormat model_format_named(std::string_view name);

// Equal models give equal bytes. The model must have its base score.
std::string write_model(const Model& model, ModelFormat format);

// Tells the format from the content, which may also be LightGBM's text or CatBoost's JSON. A model
// that is returned is sound: its trees are trees, and its indices are in range. Anything else
// throws an InputError that begins with `source`.
Model read_model(std::string_view bytes, const std::string& source = "model buffer");

// JSON if the name ends in ".json", otherwise UBJSON. A FileError leaves any old file as it was.
void save_model(const Model& model, const std::filesystem::path& path);

Model load_model(const std::filesystem::path& path);

}  // namespace hornbeam
