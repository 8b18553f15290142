#include "tuning/blend_weights.h"

#include <cmath>
#include <numeric>

namespace hornbeam {

// Moves parts from one ensemble to another while that helps, in ever smaller amounts.
std::vector<int32_t> BlendWeights::best(const std::vector<bool>& is_used) {
  constexpr double kEvenRows = 8;  // what the belief in equal parts is worth
  std::vector<size_t> used;
  for (size_t at = 0; at < is_used.size(); ++at) {
    if (is_used[at]) used.push_back(at);
  }
  std::vector<int32_t> parts(is_used.size());
  for (size_t part = 0; part < kWeightParts; ++part) ++parts[used[part % used.size()]];
  const double unit = std::abs(loss(parts)) * kEvenRows / units_ / (kWeightParts * kWeightParts);
  const auto cost = [&](const std::vector<int32_t>& own) {
    return loss(own) + unit * std::inner_product(own.begin(), own.end(), own.begin(), 0);
  };
  for (int32_t amount = 4; amount > 0;) {
    std::vector<int32_t> better = parts;
    for (const size_t from : used) {
      for (const size_t to : used) {
        std::vector<int32_t> moved = parts;
        moved[from] -= lesser(amount, parts[from]);
        moved[to] += lesser(amount, parts[from]);
        if (cost(moved) < cost(better)) better = moved;
      }
    }
    if (better == parts) amount /= 2;
    parts = better;
  }
  return parts;
}

double BlendWeights::loss(const std::vector<int32_t>& parts) {
  const auto [found, is_new] = losses_.try_emplace(parts);
  if (is_new) found->second = judge_.pacing_loss_of(blended(margins_, parts));
  return found->second;
}

HeldOutMargins blended(std::span<const HeldOutMargins> margins, std::span<const int32_t> parts) {
  if (parts.front() == kWeightParts) return margins.front();
  HeldOutMargins sums;
  for (size_t fold = 0; fold < margins.front().size(); ++fold) {
    std::vector<float>& own = sums.emplace_back(margins.front()[fold].size());
    for (size_t kind = 0; kind < parts.size(); ++kind) {
      const float weight = static_cast<float>(parts[kind]) / kWeightParts;
      const float* terms = margins[kind][fold].data();
      for (size_t at = 0; weight > 0 && at < own.size(); ++at) own[at] += weight * terms[at];
    }
  }
  return sums;
}

}  // namespace hornbeam
