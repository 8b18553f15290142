// Word features of free text: linear models of the words, and the presence of the most telling.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/caller.h"
#include "tuning/derived_features.h"

namespace hornbeam {
namespace {

// A rarer word teaches little, and may be private to a few rows.
constexpr int64_t kFewestRowsOfAWord = 5;
constexpr int64_t kMostWords = 50'000;

// Flagged words are chosen by all the labels, so only on evidence that chance would not give.
constexpr size_t kMostFlagged = 24;
constexpr double kEvidenceToFlag = 5;

constexpr int kInnerFolds = 4;
constexpr int kPasses = 2;
constexpr float kStep = 0.2F;

// A model's weights, by word and score.
using Weights = std::vector<float>;

const std::vector<std::string>* texts_of(const Schema& schema, int32_t column) {
  const Categories* dictionary = dictionary_of(schema, column);
  return dictionary == nullptr ? nullptr
                               : std::get_if<std::vector<std::string>>(&dictionary->values);
}

struct Corpus {
  WordTable table;                     // without weights
  std::vector<WordTable::Text> texts;  // by code
  std::vector<int32_t> codes;          // by row; -1 where missing
  std::vector<std::vector<float>> targets;
};

std::vector<std::string> common_words(const std::vector<std::string>& texts,
                                      std::span<const int32_t> codes, int64_t bytes_per_word,
                                      int64_t most_bytes) {
  std::vector<int64_t> uses(texts.size());
  for (const int32_t code : codes) {
    if (code >= 0) ++uses[code];
  }
  std::map<std::string, int64_t> counts;
  for (size_t code = 0; code < texts.size(); ++code) {
    poll_interrupt();
    if (uses[code] == 0) continue;
    for (std::string& word : words_in(texts[code])) counts[std::move(word)] += uses[code];
  }
  std::vector<std::pair<std::string, int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> words;
  for (auto& [word, count] : ranked) {
    most_bytes -= std::ssize(word) + bytes_per_word;
    if (count < kFewestRowsOfAWord || most_bytes < 0 || std::ssize(words) == kMostWords) break;
    words.push_back(std::move(word));
  }
  std::ranges::sort(words);
  return words;
}

std::vector<int32_t> telling_words(const Corpus& corpus) {
  const size_t words = corpus.table.words.size();
  const auto rows = static_cast<double>(corpus.codes.size());
  std::vector<double> evidence(words);
  for (const std::vector<float>& target : corpus.targets) {
    std::vector<double> sums(words);
    std::vector<double> counts(words);
    for (size_t row = 0; row < target.size(); ++row) {
      if (corpus.codes[row] < 0) continue;
      for (const int32_t word : corpus.texts[corpus.codes[row]].known) {
        sums[word] += target[row];
        ++counts[word];
      }
    }
    for (size_t word = 0; word < words; ++word) {
      const double variance = counts[word] * (1 - counts[word] / rows) + kPriorRows;
      evidence[word] = greater(evidence[word], std::abs(sums[word]) / std::sqrt(variance));
    }
  }
  std::vector<int32_t> chosen = numbers_below<int32_t>(static_cast<int64_t>(words));
  std::erase_if(chosen, [&](int32_t word) { return evidence[word] < kEvidenceToFlag; });
  std::ranges::stable_sort(chosen, std::greater(), [&](int32_t word) { return evidence[word]; });
  chosen.resize(lesser(chosen.size(), kMostFlagged));
  return chosen;
}

class WordFeature final : public DerivedFeature {
 public:
  WordFeature(int32_t column, Corpus corpus)
      : DerivedFeature({column}, corpus.table.width()), corpus_(std::move(corpus)) {}

  int64_t bytes() const override {
    int64_t total = 0;
    for (const std::string& word : corpus_.table.words)
      total += std::ssize(word) + int64_t{4} * scores();
    return total;
  }

  Derivation derivation() const override {
    std::vector<std::string> names;
    names.reserve(width());
    for (int32_t score = 0; score < scores(); ++score)
      names.push_back(scores() == 1 ? "word score" : join_text("word score[", score, "]"));
    names.emplace_back("word count");
    for (const int32_t word : corpus_.table.flagged)
      names.push_back("has " + corpus_.table.words[word]);
    const RowOrder all{shuffled_numbers(std::ssize(corpus_.codes), RandomKey())};
    return {sources(), std::move(names), with_weights(mean_of(inner_models(parts_of(all))))};
  }

  void write(const RowOrder& order, float* planes) const override {
    const auto parts = parts_of(order);
    const std::vector<Weights> models = inner_models(parts);
    const int64_t rows = std::ssize(corpus_.codes);
    const auto write_rows = [&](const WordTable& table, std::span<const int64_t> chosen,
                                int32_t columns) {
      for (const int64_t row : chosen) {
        const int32_t code = corpus_.codes[row];
        for (int32_t column = 0; column < columns; ++column) {
          planes[column * rows + row] =
              code < 0 ? missing_value()
                       : static_cast<float>(table.value_of(corpus_.texts[code], column));
        }
      }
    };
    write_rows(with_weights(mean_of(models)), numbers_below(rows), width());
    for (int part = 0; part < kInnerFolds; ++part)
      write_rows(with_weights(models[part]), parts[part], scores());
  }

 private:
  using Parts = std::array<std::vector<int64_t>, kInnerFolds>;

  int32_t scores() const { return corpus_.table.scores; }

  WordTable with_weights(Weights weights) const {
    WordTable table = corpus_.table;
    table.weights = std::move(weights);
    return table;
  }

  static Parts parts_of(const RowOrder& order) {
    Parts parts;
    size_t units = 0;
    order.for_each_unit([&](std::span<const int64_t> unit) {
      std::ranges::copy(unit, back_inserter(parts[units++ % kInnerFolds]));
    });
    return parts;
  }

  static Weights mean_of(const std::vector<Weights>& models) {
    Weights mean(models.front().size());
    for (const Weights& model : models) {
      for (size_t at = 0; at < mean.size(); ++at) mean[at] += model[at] / kInnerFolds;
    }
    return mean;
  }

  // Each is trained without one part, by AdaGrad on the squared error.
  std::vector<Weights> inner_models(const Parts& parts) const {
    std::vector<Weights> models;
    for (const std::vector<int64_t>& left_out : parts) {
      Weights& weights = models.emplace_back(corpus_.table.words.size() * scores());
      Weights squares(weights.size(), 1);
      for (int pass = 0; pass < kPasses; ++pass) {
        for (const std::vector<int64_t>& part : parts) {
          poll_interrupt();
          if (&part == &left_out) continue;
          for (const int64_t row : part) learn(row, weights, squares);
        }
      }
    }
    return models;
  }

  void learn(int64_t row, Weights& weights, Weights& squares) const {
    if (corpus_.codes[row] < 0) return;
    const WordTable::Text& text = corpus_.texts[corpus_.codes[row]];
    const float share = text.share();
    for (int32_t score = 0; score < scores(); ++score) {
      float sum = 0;
      for (const int64_t word : text.known) sum += weights[word * scores() + score];
      const float gradient = (sum * share - corpus_.targets[score][row]) * share;
      for (const int64_t word : text.known) {
        const int64_t at = word * scores() + score;
        squares[at] += gradient * gradient;
        weights[at] -= kStep * gradient / std::sqrt(squares[at]);
      }
    }
  }

  Corpus corpus_;
};

}  // namespace

bool is_free_text(const Schema& schema, int32_t column) {
  constexpr int64_t kFewestTexts = 50;
  constexpr int64_t kSample = 200;
  const std::vector<std::string>* texts = texts_of(schema, column);
  if (texts == nullptr || std::ssize(*texts) < kFewestTexts) return false;
  int64_t lead = 0;
  for (int64_t code = 0; code < std::ssize(*texts); code += ceil_div(std::ssize(*texts), kSample)) {
    const std::string& text = (*texts)[code];
    lead += std::ranges::count(text, ' ') >= 2 ? 1 : -1;
  }
  return lead > 0;
}

Feature word_feature(const Examples& examples, const TargetStatistics& statistics, int32_t column,
                     int64_t most_bytes) {
  const std::vector<std::string>* texts = texts_of(examples.schema(), column);
  if (texts == nullptr) return nullptr;
  Corpus corpus{.table = {.scores = statistics.targets()},
                .codes = levels_of(examples.content.table(), {column}).of_row};
  corpus.table.words =
      common_words(*texts, corpus.codes, int64_t{4} * statistics.targets(), most_bytes);
  if (corpus.table.words.empty()) return nullptr;
  for (const std::string& text : *texts) corpus.texts.push_back(corpus.table.read(text));
  for (int32_t target = 0; target < statistics.targets(); ++target)
    corpus.targets.push_back(statistics.standardised(target));
  corpus.table.flagged = telling_words(corpus);
  return std::make_shared<const WordFeature>(column, std::move(corpus));
}

}  // namespace hornbeam
