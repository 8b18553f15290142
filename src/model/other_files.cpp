#include "model/other_files.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace hornbeam {
namespace {

using namespace std::string_view_literals;

struct FileKind {
  std::string_view mark;
  std::string_view description;
};

constexpr auto kDump =
    "a dump of trees, which is only for reading: write a model with save_model"sv;
constexpr auto kUtf16 = "text in UTF-16: save it as UTF-8"sv;

constexpr auto kKindsByStart = std::to_array<FileKind>({
    {"booster[", kDump},
    {"0:[", kDump},
    {"0:leaf", kDump},
    {"digraph", kDump},
    {"CBM1", "in CatBoost's binary format: save it with format=\"json\", or use from_catboost"},
    {"HORNBEAM MATRIX", "a saved matrix: open it with DMatrix"},
    {"\x01\xab\xff\xff", "one of XGBoost's binary matrices"},
    {"PAR1", "a Parquet file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x80", "a pickle, not a model file"},
    {"\x1f\x8b", "compressed with gzip: unpack it first"},
    {"BZh", "compressed with bzip2: unpack it first"},
    {"\xfd\x37zXZ", "compressed with xz: unpack it first"},
    {"\x28\xb5\x2f\xfd", "compressed with Zstandard: unpack it first"},
    {"PK\x03\x04", "a zip archive: unpack it first"},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
    {"version https://git-lfs", "a Git LFS pointer: fetch the file with git lfs pull"},
    {"<", "HTML or XML"},
});

constexpr auto kKindsByMember = std::to_array<FileKind>({
    {"nodeid", kDump},
    {"tree_info", "a dump of a LightGBM model: write its text file with save_model"},
});

// The binary format has no signature, but names its booster, after a 64-bit length, in its header.
bool is_old_binary(std::string_view header) {
  return std::ranges::any_of(
      std::array{"\6\0\0\0\0\0\0\0gbtree"sv, "\4\0\0\0\0\0\0\0dart"sv,
                 "\10\0\0\0\0\0\0\0gblinear"sv},
      [&](std::string_view name) { return header.find(name) != std::string_view::npos; });
}

// Protocol buffers: field 1 is the format's version, and field 2 the producer's name.
bool is_onnx(std::string_view header) {
  return header.size() > 2 && header[0] == '\x08' && header[2] == '\x12';
}

}  // namespace

std::string_view without_leading_space(std::string_view bytes) {
  return bytes.substr(std::min(bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), bytes.size()));
}

void refuse_other_file(std::string_view bytes) {
  if (is_old_binary(bytes.substr(0, 256))) {
    throw InputError(
        "it is in XGBoost's old binary format; load it in XGBoost 3.0 or older and save it as "
        ".json or .ubj");
  }
  if (is_onnx(bytes)) throw InputError("it is an ONNX graph, which cannot be read back");
  const std::string_view header = without_leading_space(bytes).substr(0, 256);
  for (const auto& [mark, description] : kKindsByStart) {
    if (header.starts_with(mark)) throw InputError("it is ", description);
  }
  if (header.starts_with('[')) {
    const auto holds = [&](std::string_view mark) {
      return header.find(mark) != std::string_view::npos;
    };
    const bool is_dump = std::ranges::any_of(std::array{"nodeid", "\"0:", "\"digraph"}, holds);
    throw InputError("it is ", is_dump ? kDump : "a list, but a model is a JSON object");
  }
}

void refuse_other_document(const Document& document) {
  if (const Document* learner = document.find("learner")) {
    if (learner->has("learner_train_param") && !learner->has("attributes")) {
      throw InputError("it is a configuration, which has no trees: read it with load_config");
    }
    return;
  }
  for (const auto& [mark, description] : kKindsByMember) {
    if (document.has(mark)) throw InputError("it is ", description);
  }
}

}  // namespace hornbeam
