#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "model/document_builder.h"

namespace hornbeam {
namespace {

// Decimal numbers are rounded once, straight to float32.
using Json =
    nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, float>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// XGBoost's JSON is not quite JSON. It has tokens for numbers that are not finite, which become
// nulls here, and it leaves a backslash unescaped when a `u` follows.
class StandardJson {
 public:
  explicit StandardJson(std::string_view original) : original_(original) {
    size_t at = 0;
    while (at < original_.size()) {
      const char letter = original_[at];
      if (letter == '"') {
        at = pass_string(at + 1);
      } else {
        at += letter == 'N' || letter == 'I' || letter == 'n' ? pass_token(at) : 1;
      }
    }
    if (copied_ > 0) changed_.append(original_.substr(copied_));
  }

  std::string_view text() const { return copied_ > 0 ? changed_ : original_; }
  const std::vector<float>& null_values() const { return null_values_; }

 private:
  void replace(size_t at, size_t length, std::string_view replacement) {
    changed_.append(original_.substr(copied_, at - copied_)).append(replacement);
    copied_ = at + length;
  }

  size_t pass_string(size_t at) {
    for (; at < original_.size() && original_[at] != '"'; ++at) {
      if (original_[at] != '\\') continue;
      const std::string_view escape = original_.substr(at + 1, 5);
      if (escape.starts_with('u') &&
          escape.find_first_not_of("0123456789abcdefABCDEF", 1) != std::string_view::npos) {
        replace(at, 1, "\\\\");
      }
      ++at;
    }
    return at + 1;
  }

  size_t pass_token(size_t at) {
    for (const std::string_view token : {"null", "NaN", "Infinity"}) {
      if (!original_.substr(at).starts_with(token)) continue;
      const size_t sign = at > 0 && original_[at - 1] == '-' ? 1 : 0;
      null_values_.push_back(token != "Infinity" ? kNan : sign == 1 ? -kInfinity : kInfinity);
      replace(at - sign, token.size() + sign, "null");
      return token.size();
    }
    return 1;
  }

  std::string_view original_;
  std::string changed_;
  size_t copied_ = 0;
  std::vector<float> null_values_;
};

}  // namespace

Document parse_document(std::string_view bytes, ModelFormat format) {
  if (format == ModelFormat::kUbjson) return parse_ubjson(bytes, {});
  const StandardJson standard(bytes);
  const std::string_view text = standard.text();
  DocumentBuilder builder(text.size(), standard.null_values());
  Json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return builder.take();
}

Document parse_outline(std::string_view bytes, ModelFormat format, std::string_view key) {
  return format == ModelFormat::kUbjson ? parse_ubjson(bytes, key) : parse_document(bytes, format);
}

bool is_utf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  try {
    return !Json(text).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

}  // namespace hornbeam
