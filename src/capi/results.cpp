#include "capi/results.h"

#include <numeric>
#include <utility>

#include "devices/environment.h"

namespace hornbeam::capi {

OwnedResult::OwnedResult(const Prediction& prediction, Memory& memory)
    : hornbeam_result{}, prediction_{prediction.values.on(memory), prediction.shape} {
  memory.synchronize();
  const std::vector<int64_t>& sizes = prediction_.shape;
  values = prediction_.values.data();
  count = std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
  shape = sizes.data();
  dimensions = static_cast<int32_t>(sizes.size());
  on_gpu = memory.device().is_cuda() ? 1 : 0;
}

OwnedResult::OwnedResult(std::span<const float> list)
    : OwnedResult({Buffer<float>::from_host(host_memory(), list), {std::ssize(list)}}) {}

OwnedResult::~OwnedResult() {
  if (on_gpu != 0 && values != nullptr) wait_for_borrowers(values);
}

OwnedTexts::OwnedTexts(std::vector<std::string> texts)
    : hornbeam_texts{}, texts_(std::move(texts)) {
  for (const std::string& text : texts_) {
    starts_.push_back(text.c_str());
    lengths_.push_back(text.size());
  }
  items = starts_.data();
  lengths = lengths_.data();
  count = texts_.size();
}

OwnedScores::OwnedScores(Scores scores) : hornbeam_scores{}, scores_(std::move(scores)) {
  for (const Score& score : scores_) {
    views_.push_back({score.data.c_str(), score.metric.c_str(), score.value});
  }
  items = views_.data();
  count = views_.size();
}

}  // namespace hornbeam::capi

using namespace hornbeam::capi;

void hornbeam_result_free(hornbeam_result* result) { delete static_cast<OwnedResult*>(result); }

void hornbeam_texts_free(hornbeam_texts* texts) { delete static_cast<OwnedTexts*>(texts); }

void hornbeam_scores_free(hornbeam_scores* scores) { delete static_cast<OwnedScores*>(scores); }
