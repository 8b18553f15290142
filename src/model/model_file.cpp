#include "model/model_file.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "model/model_document.h"

namespace hornbeam {
namespace {

using namespace std::string_view_literals;

// The binary format has no signature, but names its booster, after a 64-bit length, in its header.
bool is_old_binary(std::string_view bytes) {
  const std::string_view header = bytes.substr(0, 256);
  return std::ranges::any_of(
      std::array{"\6\0\0\0\0\0\0\0gbtree"sv, "\4\0\0\0\0\0\0\0dart"sv,
                 "\10\0\0\0\0\0\0\0gblinear"sv},
      [&](std::string_view name) { return header.find(name) != std::string_view::npos; });
}

ModelFormat detect_format(std::string_view bytes) {
  if (bytes.empty()) throw InputError("it is empty");
  if (is_old_binary(bytes)) {
    throw InputError(
        "it is in XGBoost's old binary format; load it in XGBoost 3.0 or older and save it as "
        ".json or .ubj");
  }
  if (bytes.starts_with('\x80')) throw InputError("it is a pickle, not a model file");
  const size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start == std::string_view::npos || bytes[start] != '{') {
    throw InputError("it is neither JSON nor UBJSON");
  }
  const bool has_marker = bytes.substr(start + 1, 1).find_first_of("iUIlL#$N") == 0;
  return has_marker ? ModelFormat::kUbjson : ModelFormat::kJson;
}

// Prediction keeps a bit for every code up to the largest of each split, so a few bytes of a file
// could ask for megabytes.
void check_category_bits(const Model& model, size_t file_size) {
  uint64_t bytes = 0;
  for (const Tree& tree : model.trees) {
    for (const TreeNode& node : tree.nodes) {
      if (node.category_count > 0) bytes += tree.categories_of(node).back() / 8;
    }
  }
  if (bytes > (uint64_t{256} << 20) + uint64_t{1024} * file_size) {
    throw InputError("its category codes are so large that its splits would take ", bytes >> 20,
                     " MiB");
  }
}

}  // namespace

ModelFormat model_format_named(std::string_view name) {
  if (name == "json") return ModelFormat::kJson;
  if (name == "ubj") return ModelFormat::kUbjson;
  throw InputError("the model format must be 'json' or 'ubj', not '", name, "'");
}

std::string write_model(const Model& model, ModelFormat format) {
  return print_document(model_document(model), format);
}

Model read_model(std::string_view bytes, const std::string& source) {
  try {
    Model model = model_from_document(parse_outline(bytes, detect_format(bytes), "trees"));
    check_category_bits(model, bytes.size());
    return model;
  } catch (const InputError& error) {
    throw InputError(source, " is not a model that can be loaded: ", error.what());
  }
}

void save_model(const Model& model, const std::filesystem::path& path) {
  const bool is_json =
      std::ranges::equal(path.extension().string(), ".json"sv, {},
                         [](unsigned char letter) { return std::tolower(letter); });
  replace_file(path, write_model(model, is_json ? ModelFormat::kJson : ModelFormat::kUbjson));
}

Model load_model(const std::filesystem::path& path) {
  return read_model(read_file(path), path.string());
}

}  // namespace hornbeam
