#include "train/objectives/position_bias.h"

#include "base/number_text.h"
#include "compute/array_kernel.h"
#include "model/model_document.h"
#include "params/declarations.h"

namespace hornbeam {
namespace {

constexpr const char* kRelevantKey = kPositionBiasKeys[0];
constexpr const char* kIrrelevantKey = kPositionBiasKeys[1];

std::vector<float> read(const Objective::State& entries, const std::string& key) {
  std::vector<float> values;
  const auto entry = entries.find(key);
  if (entry == entries.end()) return values;
  for (const std::string_view word : split_words(entry->second, "[, ]")) {
    values.push_back(parse_float(word).value_or(-1));
    if (values.back() < 0) {
      throw InputError("the model's position bias '", key, "' is not a list of propensities");
    }
  }
  return values;
}

void update(Communicator& group, std::vector<float>& propensities,
            const std::vector<ExactSum>& my_losses, double exponent) {
  std::vector<double> losses;
  losses.reserve(my_losses.size());
  for (const ExactSum& loss : my_losses) losses.push_back(sum_over_group(group, loss).value());
  if (losses.empty() || losses[0] < PositionBias::kLeastPropensity) return;
  for (size_t position = 0; position < losses.size(); ++position) {
    const double propensity = portable_pow(losses[position] / losses[0], exponent);
    propensities[position] = static_cast<float>(lesser<double>(propensity, kLargestFloat));
  }
}

}  // namespace

Objective::State Propensities::state() const {
  if (relevant_.empty()) return {};
  return {{kRelevantKey, scientific_text(relevant_)},
          {kIrrelevantKey, scientific_text(irrelevant_)}};
}

void Propensities::restore(const Objective::State& entries) {
  relevant_ = read(entries, kRelevantKey);
  irrelevant_ = read(entries, kIrrelevantKey);
  irrelevant_.resize(relevant_.size(), 1);
}

PositionBias Propensities::upload(Memory& memory, int64_t positions) {
  relevant_.resize(positions, 1);
  irrelevant_.resize(positions, 1);
  losses_as_better_.assign(positions, {});
  losses_as_worse_.assign(positions, {});
  uploaded_.ensure(memory, 2 * positions);
  memory.copy(uploaded_.data(), relevant_.data(), positions * sizeof(float));
  memory.copy(uploaded_.data() + positions, irrelevant_.data(), positions * sizeof(float));
  return {uploaded_.data(), uploaded_.data() + positions, positions};
}

void Propensities::observe(Arrays& arrays, const QueryView& slice, const uint32_t* place_of_row,
                           const PairSums* sums) {
  for (int64_t position = 0; position < std::ssize(relevant_); ++position) {
    for (const bool as_better : {true, false}) {
      const LossesAtPosition losses{slice, place_of_row, sums, position, as_better};
      (as_better ? losses_as_better_ : losses_as_worse_)[position].add(
          arrays.sum(losses, slice.count));
    }
  }
}

void Propensities::learn(Communicator& group) {
  update(group, relevant_, losses_as_better_, exponent_);
  update(group, irrelevant_, losses_as_worse_, exponent_);
}

}  // namespace hornbeam
