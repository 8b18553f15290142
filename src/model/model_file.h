#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/model.h"

// Model files: XGBoost's, and our compact one. docs/model-files.md describes them.
namespace hornbeam {

enum class ModelFormat { kJson, kUbjson, kCompact };

// How a file holds text categories. XGBoost 3.4 reads only the first, and 3.5 writes the second.
enum class CategoryEncoding : uint8_t { kSigned, kUtf8Bytes };

// From "json", "ubj" or "hbm".
ModelFormat model_format_named(std::string_view name);

// Equal models give equal bytes. The model must have its base score.
std::string write_model(const Model& model, ModelFormat format,
                        CategoryEncoding encoding = CategoryEncoding::kSigned);

// Tells the format from the content, which may also be LightGBM's text or CatBoost's JSON. A model
// that is returned is sound: its trees are trees, and its indices are in range. Anything else
// throws an InputError that begins with `source`.
Model read_model(std::string_view bytes, int threads = 1,
                 const std::string& source = "model buffer");

// JSON if the name ends in ".json", compact if in ".hbm", and otherwise UBJSON. A FileError leaves
// any old file as it was.
void save_model(const Model& model, const std::filesystem::path& path,
                CategoryEncoding encoding = CategoryEncoding::kSigned);

Model load_model(const std::filesystem::path& path, int threads = 1);

}  // namespace hornbeam
