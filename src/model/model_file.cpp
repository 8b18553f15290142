#include "model/model_file.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "model/catboost_model.h"
#include "model/compact_file.h"
#include "model/lightgbm_model.h"
#include "model/model_document.h"
#include "model/other_files.h"

namespace hornbeam {
namespace {

ModelFormat detect_format(std::string_view bytes) {
  if (bytes.empty()) throw InputError("it is empty");
  refuse_other_file(bytes);
  const std::string_view text = without_leading_space(bytes);
  if (!text.starts_with('{')) throw InputError("it is neither JSON nor UBJSON");
  const bool has_marker = text.substr(1, 1).find_first_of("iUIlL#$N") == 0;
  return has_marker ? ModelFormat::kUbjson : ModelFormat::kJson;
}

Document model_outline(std::string_view bytes) {
  Document outline = parse_outline(bytes, detect_format(bytes), "trees");
  refuse_other_document(outline);
  return outline;
}

Model model_in_any_format(std::string_view bytes, int threads) {
  if (is_compact_file(bytes)) return model_from_compact_file(bytes);
  const std::string_view text = without_leading_space(bytes);
  if (lightgbm::is_text_model(text)) return lightgbm::read_text_model(text);
  if (catboost::is_json_model(text)) return catboost::read_json_model(text);
  return model_from_document(model_outline(bytes), threads);
}

// Prediction keeps a bit for every code up to the largest of each split, so a few bytes of a file
// could ask for megabytes.
void check_category_bits(const Model& model, size_t file_size) {
  uint64_t bytes = 0;
  for (const Tree& tree : model.trees) {
    if (tree.categories.empty()) continue;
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
  if (name == "hbm") return ModelFormat::kCompact;
  throw InputError("the model format must be 'json', 'ubj' or 'hbm', not '", name, "'");
}

std::string write_model(const Model& model, ModelFormat format, CategoryEncoding encoding) {
  if (format == ModelFormat::kCompact) return compact_file(model);
  return print_document(model_document(model, encoding), format);
}

Model read_model(std::string_view bytes, int threads, const std::string& source) {
  try {
    Model model = model_in_any_format(bytes, threads);
    check_category_bits(model, bytes.size());
    return model;
  } catch (const InputError& error) {
    throw InputError(source, " is not a model that can be loaded: ", error.what());
  }
}

void save_model(const Model& model, const std::filesystem::path& path, CategoryEncoding encoding) {
  const auto ends_in = [&](std::string_view suffix) {
    return std::ranges::equal(text_of(path.extension()), suffix, {},
                              [](unsigned char letter) { return std::tolower(letter); });
  };
  const ModelFormat format = ends_in(".json")  ? ModelFormat::kJson
                             : ends_in(".hbm") ? ModelFormat::kCompact
                                               : ModelFormat::kUbjson;
  replace_file(path, write_model(model, format, encoding));
}

Model load_model(const std::filesystem::path& path, int threads) {
  return read_model(read_file(path), threads, text_of(path));
}

}  // namespace hornbeam
