#include "fit/fold_plan.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace hornbeam {
namespace {

// A sign test: is a value more often nearer to the next one than to one drawn at random?
bool neighbours_are_alike(const ColumnView& values, int64_t rows) {
  constexpr int64_t kMostPairs = 2000;
  constexpr double kLeastEvidence = 4;
  double lead = 0;
  double decided = 0;
  for (int64_t row = 0; row + 1 < rows; row += ceil_div(rows, kMostPairs)) {
    const auto other = static_cast<int64_t>(RandomKey().child(row).all_bits() % rows);
    const float near = std::abs(values.at(row) - values.at(row + 1));
    const float far = std::abs(values.at(row) - values.at(other));
    if (!(near < far || near > far)) continue;
    lead += near < far ? 1 : -1;
    ++decided;
  }
  return lead > kLeastEvidence * std::sqrt(decided);
}

}  // namespace

std::string_view name_of(Validation validation) {
  constexpr std::string_view kNames[] = {"random", "consecutive", "groups", "time", "given"};
  return kNames[static_cast<int>(validation)];
}

FoldPlan::FoldPlan(const Labels& labels, std::span<const float> strata, bool are_classes,
                   std::vector<Fold> given, int64_t seed)
    : strata_(strata),
      are_classes_(are_classes),
      has_groups_(!labels.groups.empty()),
      given_(std::move(given)),
      key_(seed, Draw::kFolds),
      units_(labels.rows) {
  if (has_groups_ || !labels.times.empty()) {
    kind_ = labels.times.empty() ? Validation::kGroups : Validation::kTime;
    number_units(labels);
  } else if (rows() <= kManyRows) {
    by_label_ = shuffled_numbers(rows(), key_);
    std::ranges::stable_sort(by_label_, {}, [strata](int64_t row) { return strata[row]; });
  }
  if (!given_.empty()) kind_ = Validation::kGiven;
}

// A group's time is that of its first row. Without times, groups count as they appear.
void FoldPlan::number_units(const Labels& labels) {
  std::vector<int64_t> order = numbers_below(rows());
  if (!labels.times.empty())
    std::ranges::stable_sort(order, {}, [&](int64_t row) { return labels.times[row]; });
  const std::vector<double>& keys = has_groups_ ? labels.groups : labels.times;
  std::unordered_map<double, int64_t> numbers;
  unit_of_row_.resize(rows());
  for (const int64_t row : order)
    unit_of_row_[row] = numbers.emplace(keys[row], numbers.size()).first->second;
  units_ = std::ssize(numbers);
}

int64_t FoldPlan::most_folds() const {
  if (kind_ == Validation::kGiven) return std::ssize(given_);
  return kind_ == Validation::kTime ? units_ - 1 : units_;
}

bool FoldPlan::trains_on_the_rest() const {
  const auto takes_all = [&](const Fold& fold) {
    return std::ssize(fold.training) + std::ssize(fold.held_out) == rows();
  };
  return kind_ == Validation::kGiven ? given_.size() > 1 && std::ranges::all_of(given_, takes_all)
                                     : kind_ != Validation::kTime;
}

Fold FoldPlan::fold(int32_t number, int32_t folds) const {
  if (folds == 0) return {numbers_below(rows()), {}};
  number %= folds;
  if (kind_ == Validation::kGiven) return given_[number];
  if (kind_ == Validation::kTime) return later_rows(number, folds);
  const bool in_stretches =
      kind_ == Validation::kConsecutive && (are_classes_ || !is_sorted_by_label());
  const std::vector<int32_t> dealt = has_groups_    ? deal_groups(folds)
                                     : in_stretches ? deal_in_stretches(folds)
                                                    : deal_at_random(folds);
  Fold fold;
  fold.training.reserve(rows());
  for (int64_t row = 0; row < rows(); ++row)
    (dealt[row] == number ? fold.held_out : fold.training).push_back(row);
  return fold;
}

// Stretches of such a table would each hold out labels that no model has seen.
bool FoldPlan::is_sorted_by_label() const {
  int64_t rises = 0;
  int64_t falls = 0;
  for (int64_t row = 1; row < rows(); ++row) {
    rises += strata_[row] > strata_[row - 1] ? 1 : 0;
    falls += strata_[row] < strata_[row - 1] ? 1 : 0;
  }
  return 20 * lesser(rises, falls) <= greater(rises, falls);
}

// In any order of the classes.
bool FoldPlan::is_sorted_by_class() const {
  size_t changes = 0;
  for (int64_t row = 1; row < rows(); ++row) changes += strata_[row] != strata_[row - 1] ? 1 : 0;
  return changes <= 2 * classes();
}

size_t FoldPlan::classes() const {
  return are_classes_ ? static_cast<size_t>(std::ranges::max(strata_)) + 1 : 1;
}

// Many rows need no sorting: each class is dealt in hands that start at a random fold.
std::vector<int32_t> FoldPlan::deal_at_random(int32_t folds) const {
  std::vector<int32_t> dealt(rows());
  for (int32_t next = 0; const int64_t row : by_label_) dealt[row] = next++ % folds;
  if (!by_label_.empty()) return dealt;
  struct Hand {
    int32_t next = 0;
    int32_t left = 0;
  };
  std::vector<Hand> hands(classes());
  for (int64_t row = 0; row < rows(); ++row) {
    Hand& hand = hands[class_of(row)];
    if (hand.left == 0) hand = {static_cast<int32_t>(key_.child(row).bits() % folds), folds};
    dealt[row] = hand.next;
    hand = {hand.next + 1 == folds ? 0 : hand.next + 1, hand.left - 1};
  }
  return dealt;
}

// Stretches of each class would leave a fold's model with periods in which it sees only some of the
// classes. So they are the last resort, after ever shorter stretches of all rows.
std::vector<int32_t> FoldPlan::deal_in_stretches(int32_t folds) const {
  constexpr int32_t kMostStretchesEach = 8;
  constexpr double kMostOfAClass = 0.65;
  std::vector<int64_t> sizes(classes());
  for (int64_t row = 0; row < rows(); ++row) ++sizes[class_of(row)];
  if (std::ranges::max(sizes) < folds) return deal_at_random(folds);
  std::vector<int32_t> dealt(rows());
  const bool is_mixed = are_classes_ && !is_sorted_by_class();
  for (int64_t each = 1; is_mixed && each <= kMostStretchesEach; each *= 2) {
    std::vector<int64_t> held(sizes.size() * folds);
    bool is_even = true;
    for (int64_t row = 0; row < rows(); ++row) {
      dealt[row] = static_cast<int32_t>(row * each * folds / rows() % folds);
      const int64_t own = ++held[class_of(row) * folds + dealt[row]];
      const int64_t all = sizes[class_of(row)];
      is_even &=
          all < folds || static_cast<double>(own) <= kMostOfAClass * static_cast<double>(all);
    }
    if (is_even) return dealt;
  }
  std::vector<int64_t> seen(sizes.size());
  for (int64_t row = 0; row < rows(); ++row) {
    dealt[row] = static_cast<int32_t>(seen[class_of(row)]++ * folds / sizes[class_of(row)]);
  }
  return dealt;
}

// Groups of similar labels are dealt in hands. In each, the largest goes to the smallest fold.
std::vector<int32_t> FoldPlan::deal_groups(int32_t folds) const {
  std::vector<double> sums(units_);
  std::vector<double> sizes(units_);
  for (int64_t row = 0; row < rows(); ++row) {
    sums[unit_of_row_[row]] += strata_[row];
    ++sizes[unit_of_row_[row]];
  }
  std::vector<int64_t> order = shuffled_numbers(units_, key_);
  std::ranges::stable_sort(order, {}, [&](int64_t unit) { return sums[unit] / sizes[unit]; });
  std::vector<int32_t> of_unit(units_);
  std::vector<int32_t> takers = numbers_below<int32_t>(folds);
  std::vector<double> taken(folds);
  for (int64_t first = 0; first < units_; first += folds) {
    const auto hand = std::span(order).subspan(first, lesser<int64_t>(folds, units_ - first));
    std::ranges::stable_sort(hand, std::greater(), [&](int64_t unit) { return sizes[unit]; });
    std::ranges::stable_sort(takers, {}, [&](int32_t fold) { return taken[fold]; });
    for (size_t place = 0; place < hand.size(); ++place) {
      of_unit[hand[place]] = takers[place];
      taken[takers[place]] += sizes[hand[place]];
    }
  }
  std::vector<int32_t> dealt(rows());
  for (int64_t row = 0; row < rows(); ++row) dealt[row] = of_unit[unit_of_row_[row]];
  return dealt;
}

// The later half, or fewer if a class begins late: a model that never saw it could only be told
// to stay constant.
int64_t FoldPlan::validated_times() const {
  constexpr int64_t kFewestRows = 20;
  int64_t times = units_ / 2;
  if (!are_classes_) return times;
  std::vector<std::vector<int64_t>> by_class(classes());
  for (int64_t row = 0; row < rows(); ++row) by_class[class_of(row)].push_back(unit_of_row_[row]);
  for (std::vector<int64_t>& own : by_class) {
    if (std::ssize(own) < greater(kFewestRows, rows() / 100)) continue;
    const auto quarter = own.begin() + std::ssize(own) / 4;
    std::ranges::nth_element(own, quarter);
    times = lesser(times, units_ - 1 - *quarter);
  }
  return greater(times, units_ / 20);
}

// Fold 0 is the latest.
Fold FoldPlan::later_rows(int32_t number, int32_t folds) const {
  const int64_t length = greater<int64_t>(1, validated_times() / folds);
  const int64_t end = units_ - number * length;
  Fold fold;
  for (int64_t row = 0; row < rows(); ++row) {
    const int64_t unit = unit_of_row_[row];
    if (unit < end) (unit < end - length ? fold.training : fold.held_out).push_back(row);
  }
  return fold;
}

RowOrder FoldPlan::order_of(std::span<const int64_t> training, RandomKey key) const {
  RowOrder order{shuffled_numbers(std::ssize(training), key)};
  for (int64_t& row : order.rows) row = training[row];
  if (unit_of_row_.empty()) return order;
  const std::vector<int64_t> turns =
      kind_ == Validation::kTime ? numbers_below(units_) : shuffled_numbers(units_, key);
  const auto turn_of = [&](int64_t row) { return turns[unit_of_row_[row]]; };
  std::ranges::stable_sort(order.rows, {}, turn_of);
  for (int64_t end = 1; end <= std::ssize(training); ++end) {
    if (end == std::ssize(training) || turn_of(order.rows[end]) != turn_of(order.rows[end - 1]))
      order.ends.push_back(end);
  }
  return order;
}

std::vector<int64_t> FoldPlan::sample(int64_t size) const {
  constexpr int64_t kFewestGroups = 100;
  const double share = static_cast<double>(size) / static_cast<double>(rows());
  const bool keeps_groups = has_groups_ && share * static_cast<double>(units_) >= kFewestGroups;
  const RandomKey key = key_.child(-1);
  std::vector<int64_t> chosen;
  for (int64_t row = 0; row < rows(); ++row) {
    if (key.child(keeps_groups ? unit_of_row_[row] : row).uniform() < share) chosen.push_back(row);
  }
  return chosen;
}

bool neighbours_are_alike(const Table& table, std::span<const float> labels) {
  const int64_t rows = table.rows();
  const auto is_alike = [&](const ColumnView& view) {
    return neighbours_are_alike(view, table.batches.front().rows);
  };
  return neighbours_are_alike({{labels.data(), sizeof(float)}}, rows) ||
         std::ranges::any_of(table.batches.front().columns, is_alike);
}

}  // namespace hornbeam
