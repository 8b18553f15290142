#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hornbeam {

// The distinct words of a text, ascending. A word is a run of digits, ASCII letters in either case,
// and characters outside ASCII.
std::vector<std::string> words_in(std::string_view text);

// The rule of word features, for a Derivation. Its columns are the scores of some linear models of
// the text's words, the number of those words, and whether each of the flagged words occurs. All
// are whole numbers from 0, so that a table of category codes can carry them to any device.
struct WordTable {
  static constexpr const char* kName = "word features";
  static constexpr const char* kNameOfOne = "a word feature";

  std::vector<std::string> words;  // ascending
  int32_t scores = 0;
  std::vector<float> weights;    // for each word, one for each score
  std::vector<int32_t> flagged;  // positions in `words`

  int32_t width() const { return scores + 1 + static_cast<int32_t>(flagged.size()); }

  struct Text {
    std::vector<int32_t> known;  // positions in `words`, ascending
    int32_t length = 0;          // with the unknown words

    // What each known word counts for in a score.
    float share() const;
  };
  Text read(std::string_view text) const;

  int32_t value_of(const Text& text, int32_t column) const;

  // A score as its column holds it.
  static int32_t quantised(float score);

  bool operator==(const WordTable&) const = default;
};

}  // namespace hornbeam
