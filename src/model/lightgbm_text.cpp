#include "model/lightgbm_text.h"

#include <algorithm>

namespace hornbeam::lightgbm {
namespace {

constexpr std::string_view kPandasMark = "pandas_categorical:";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// A line without the separator is a flag, whose value is empty.
void add_field(Section& section, std::string_view line, char separator) {
  const size_t at = line.find(separator);
  const std::string_view key = line.substr(0, at);
  if (!section.fields.emplace(key, at == line.npos ? "" : trimmed(line.substr(at + 1))).second) {
    throw InputError("'", excerpt(key), "' is given twice");
  }
}

}  // namespace

std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 40));
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return shown;
}

std::vector<std::string_view> Section::words(std::string_view key, size_t count) const {
  if (count > 0 && !has(key)) throw InputError("'", key, "' is missing");
  std::vector<std::string_view> found = split_words(find(key), " ");
  if (found.size() != count) {
    throw InputError("'", key, "' has ", found.size(), " values, not ", count);
  }
  return found;
}

int32_t Section::integer(std::string_view key, int32_t low, int32_t high) const {
  const int64_t value = numbers<int64_t>(key, 1).front();
  if (value < low || value > high) {
    throw InputError("'", key, "' must be from ", low, " to ", high, ", not ", value);
  }
  return static_cast<int32_t>(value);
}

TextFile::TextFile(std::string_view text) {
  enum class Part { kTrees, kParameters, kOther } part = Part::kTrees;
  for (std::string_view line : split_words(text, "\r\n")) {
    line = trimmed(line);
    if (line.empty()) continue;
    if (line == "end of trees" || line == "end of parameters") {
      part = Part::kOther;
    } else if (part == Part::kTrees) {
      if (line.starts_with("Tree=")) trees.emplace_back();
      add_field(trees.empty() ? header : trees.back(), line, '=');
    } else if (line == "parameters:") {
      part = Part::kParameters;
    } else if (part == Part::kParameters && line.starts_with('[') && line.ends_with(']')) {
      add_field(parameters, line.substr(1, line.size() - 2), ':');
    } else if (line.starts_with(kPandasMark)) {
      pandas_categories = line.substr(kPandasMark.size());
    }
  }
  if (part != Part::kOther) {
    throw InputError("it is cut off before 'end of ", part == Part::kTrees ? "trees" : "parameters",
                     "'");
  }
  if (header.has("tree_sizes")) header.words("tree_sizes", trees.size());
}

}  // namespace hornbeam::lightgbm
