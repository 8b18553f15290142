#include "tuning/folds.h"

#include <algorithm>

namespace hornbeam {

std::vector<int64_t> shuffled_rows(int64_t count, RandomKey key) {
  std::vector<int64_t> rows(count);
  for (int64_t row = 0; row < count; ++row) {
    const auto place =
        static_cast<int64_t>(key.child(row).uniform() * static_cast<double>(row + 1));
    rows[row] = rows[place];
    rows[place] = row;
  }
  return rows;
}

Folds::Folds(const Examples& examples, int64_t seed) : places_(examples.rows()) {
  std::vector<int64_t> order = shuffled_rows(examples.rows(), RandomKey(seed, Draw::kFolds));
  const float* labels = examples.fields.labels.data();
  std::ranges::stable_sort(order, {}, [labels](int64_t row) { return labels[row]; });
  for (int64_t place = 0; place < examples.rows(); ++place) places_[order[place]] = place;
}

Fold Folds::fold(int32_t number, int32_t folds) const {
  Fold fold;
  for (int64_t row = 0; row < std::ssize(places_); ++row) {
    const bool is_held_out = folds > 0 && places_[row] % folds == number % folds;
    (is_held_out ? fold.held_out : fold.training).push_back(row);
  }
  return fold;
}

}  // namespace hornbeam
