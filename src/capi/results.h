#pragma once

#include <hornbeam/hornbeam.h>

#include <string>
#include <vector>

#include "booster/training_cache.h"

// The C API's results, each with the storage that it points into.
namespace hornbeam::capi {

class OwnedResult : public hornbeam_result {
 public:
  // Moves the values to `memory` if they lie elsewhere.
  explicit OwnedResult(const Prediction& prediction, Memory& memory = host_memory());
  explicit OwnedResult(std::span<const float> list);
  ~OwnedResult();
  OwnedResult(const OwnedResult&) = delete;
  OwnedResult& operator=(const OwnedResult&) = delete;

 private:
  Prediction prediction_;
};

class OwnedTexts : public hornbeam_texts {
 public:
  explicit OwnedTexts(std::vector<std::string> texts);
  OwnedTexts(const OwnedTexts&) = delete;
  OwnedTexts& operator=(const OwnedTexts&) = delete;

 private:
  std::vector<std::string> texts_;
  std::vector<const char*> starts_;
  std::vector<size_t> lengths_;
};

class OwnedScores : public hornbeam_scores {
 public:
  explicit OwnedScores(Scores scores);
  OwnedScores(const OwnedScores&) = delete;
  OwnedScores& operator=(const OwnedScores&) = delete;

 private:
  Scores scores_;
  std::vector<hornbeam_score> views_;
};

inline std::unique_ptr<OwnedResult> result_of_rows(std::span<const double> values, int64_t rows,
                                                   int64_t columns) {
  const std::vector<float> rounded(values.begin(), values.end());
  return std::make_unique<OwnedResult>(
      Prediction{Buffer<float>::from_host(host_memory(), rounded), {rows, columns}});
}

}  // namespace hornbeam::capi
