#include "model/word_table.h"

#include <algorithm>
#include <cmath>

#include "base/portable.h"

namespace hornbeam {

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char byte : text) {
    const auto lower = static_cast<char>(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    if ((lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9') || (lower & 0x80) != 0) {
      words.back() += lower;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  return words;
}

float WordTable::Text::share() const {
  return 1 / std::sqrt(static_cast<float>(greater(length, 1)));
}

WordTable::Text WordTable::read(std::string_view text) const {
  Text result;
  for (const std::string& word : words_in(text)) {
    const auto found = std::ranges::lower_bound(words, word);
    if (found != words.end() && *found == word)
      result.known.push_back(static_cast<int32_t>(found - words.begin()));
    result.length = lesser(result.length + 1, 1 << 24);
  }
  return result;
}

int32_t WordTable::value_of(const Text& text, int32_t column) const {
  if (column == scores) return text.length;
  if (column > scores)
    return std::ranges::binary_search(text.known, flagged[column - scores - 1]) ? 1 : 0;
  float sum = 0;
  for (const int64_t word : text.known) sum += weights[word * scores + column];
  return quantised(sum * text.share());
}

int32_t WordTable::quantised(float score) {
  constexpr float kWidest = 100;
  return std::isnan(score)
             ? 0
             : static_cast<int32_t>((clamped(score, -kWidest, kWidest) + kWidest) * 1000);
}

}  // namespace hornbeam
