#include "fit/splitter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "fit/duplicates.h"
#include "matrix/matrix_export.h"

namespace hornbeam {
namespace {

// Draws as NumPy's RandomState does, on which XGBoost's folds depend.
template <class Item>
void shuffle_as_numpy(std::vector<Item>& items, std::mt19937& random) {
  for (uint64_t count = items.size(); count > 1; --count) {
    uint64_t place = count;
    while (place >= count) place = random() & (std::bit_ceil(count) - 1);
    std::swap(items[count - 1], items[place]);
  }
}

void shuffle_units(uint32_t seed, std::vector<int64_t>& rows, std::vector<int64_t>& starts) {
  std::vector<int64_t> units = numbers_below(std::ssize(starts) - 1);
  std::mt19937 random(seed);
  shuffle_as_numpy(units, random);
  const std::vector<int64_t> old_rows = rows;
  const std::vector<int64_t> old_starts = starts;
  for (int64_t place = 0, end = 0; const int64_t unit : units) {
    for (int64_t at = old_starts[unit]; at < old_starts[unit + 1]; ++at) rows[end++] = old_rows[at];
    starts[++place] = end;
  }
}

}  // namespace

Splitter::Splitter(const MatrixContent& rows, bool stratified, std::optional<uint32_t> seed,
                   int threads)
    : is_stratified_(stratified),
      seed_(seed),
      rows_(numbers_below(rows.fields.rows())),
      starts_(rows.fields.query_starts().to_host()) {
  if (rows.by_column) throw InputError("data that is split by column needs its folds given to it");
  if (!starts_.empty()) {
    if (stratified) throw InputError("stratified=True would split queries: leave it out");
    unit_name_ = "queries";
    if (seed_) shuffle_units(*seed_, rows_, starts_);
    return;
  }
  const std::vector<int64_t> originals = find_originals(rows, threads);
  if (originals != rows_)
    std::ranges::stable_sort(rows_, {}, [&](int64_t row) { return originals[row]; });
  for (int64_t place = 0; place < std::ssize(rows_); ++place) {
    if (originals[rows_[place]] == rows_[place]) starts_.push_back(place);
  }
  if (stratified) {
    const std::vector<float> labels = rows.fields.floats("label").planes.to_host();
    const auto is_whole = [](float label) { return label == std::trunc(label); };
    if (labels.size() != rows_.size() || !std::ranges::all_of(labels, is_whole)) {
      throw InputError("stratified=True needs one label for each row, which is a whole number");
    }
    std::map<float, int64_t> classes;  // numbered as they first appear
    for (const int64_t start : starts_) {
      keys_.push_back(classes.emplace(labels[rows_[start]], classes.size()).first->second);
    }
  }
  starts_.push_back(std::ssize(rows_));
  if (!stratified && seed_) shuffle_units(*seed_, rows_, starts_);
}

Fold Splitter::fold(int32_t number, int32_t folds) const {
  const int64_t units = std::ssize(starts_) - 1;
  if (folds < 2 || folds > units) {
    throw InputError("nfold must be between 2 and the ", units, " ", unit_name_, ", but is ",
                     folds);
  }
  const std::vector<int32_t> dealt = deal(folds);
  Fold fold;
  fold.training.reserve(rows_.size());
  for (int64_t first = 0, end = 0; first < units; first = end) {
    while (end < units && dealt[end] == dealt[first]) ++end;
    std::vector<int64_t>& side = dealt[first] == number % folds ? fold.held_out : fold.training;
    side.insert(side.end(), rows_.begin() + starts_[first], rows_.begin() + starts_[end]);
  }
  return fold;
}

// The fold of each place in the order of the units.
std::vector<int32_t> Splitter::deal(int32_t folds) const {
  if (is_stratified_) return deal_by_class(folds);
  std::vector<int32_t> dealt(starts_.size() - 1);
  // In stretches, of which the first are longer by one.
  auto next = dealt.begin();
  for (int32_t fold = 0; fold < folds; ++fold) {
    next = std::fill_n(next, ceil_div<int64_t>(std::ssize(dealt) - fold, folds), fold);
  }
  return dealt;
}

// Deals like cards, class after class, and then shuffles which unit of a class gets which card.
std::vector<int32_t> Splitter::deal_by_class(int32_t folds) const {
  std::vector<std::vector<int64_t>> units_by_class(std::ranges::max(keys_) + 1);
  for (int64_t unit = 0; unit < std::ssize(keys_); ++unit)
    units_by_class[keys_[unit]].push_back(unit);
  std::mt19937 random(seed_.value_or(0));
  std::vector<int32_t> dealt(keys_.size());
  int64_t next = 0;
  for (const std::vector<int64_t>& units : units_by_class) {
    std::vector<int32_t> cards(units.size());
    for (int32_t& card : cards) card = static_cast<int32_t>(next++ % folds);
    std::ranges::sort(cards);
    if (seed_) shuffle_as_numpy(cards, random);
    for (size_t at = 0; at < units.size(); ++at) dealt[units[at]] = cards[at];
  }
  return dealt;
}

std::unique_ptr<Matrix> matrix_of_fold(const MatrixContent& content, std::span<const int64_t> rows,
                                       const Environment& environment) {
  std::unique_ptr<Matrix> part = slice_rows(content, rows, environment);
  const std::vector<int64_t> starts = content.fields.query_starts().to_host();
  if (starts.empty()) return part;
  const std::vector<float> given = content.fields.floats("weight").planes.to_host();
  std::vector<double> sizes;
  std::vector<double> weights;
  for (int64_t last = -1; const int64_t row : rows) {
    const int64_t query = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
    if (std::exchange(last, query) != query) {
      sizes.push_back(0);
      if (given.size() + 1 == starts.size()) weights.push_back(given[query]);
    }
    ++sizes.back();
  }
  for (const auto& [name, values] : {std::pair("group", &sizes), std::pair("weight", &weights)}) {
    if (values->empty()) continue;
    const Table table = table_of_planes(*values, std::ssize(*values));
    part->set_fields({{name, &table}}, environment);
  }
  return part;
}

StreamSplitter::StreamSplitter(std::vector<int64_t> sizes, double share)
    : sizes_(std::move(sizes)), seen_(sizes_.size()) {
  for (const int64_t size : sizes_) {
    held_out_.push_back(lesser<int64_t>(std::llrint(share * static_cast<double>(size)), size - 1));
  }
}

bool StreamSplitter::is_empty() const { return std::ranges::max(held_out_) <= 0; }

// The first pass counts hashes by their first byte, so that the second keeps only a 256th of them.
bool StreamSplitter::split_by_content(const Pass& pass) {
  constexpr int kShift = 56;
  std::vector<std::array<int64_t, 257>> below(sizes_.size());
  pass([&](auto strata, auto hashes) {
    for (size_t row = 0; row < strata.size(); ++row)
      ++below[strata[row]][(hashes[row] >> kShift) + 1];
  });
  std::vector<uint64_t> buckets;
  for (auto& counts : below) {
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
    buckets.push_back(std::ranges::upper_bound(counts, held_out_[buckets.size()]) - counts.begin() -
                      1);
  }
  std::vector<std::vector<uint64_t>> near(sizes_.size());
  pass([&](auto strata, auto hashes) {
    for (size_t row = 0; row < strata.size(); ++row) {
      if (hashes[row] >> kShift == buckets[strata[row]]) near[strata[row]].push_back(hashes[row]);
    }
  });
  bool holds_out = false;
  for (size_t stratum = 0; stratum < near.size(); ++stratum) {
    std::ranges::sort(near[stratum]);
    const int64_t before = below[stratum][buckets[stratum]];
    hash_limits_.push_back(near[stratum].at(held_out_[stratum] - before));
    holds_out = holds_out || before > 0 || near[stratum].front() < hash_limits_.back();
  }
  if (!holds_out) hash_limits_.clear();
  return holds_out;
}

std::vector<uint8_t> StreamSplitter::mark(std::span<const int64_t> strata,
                                          std::span<const uint64_t> keys) {
  std::vector<uint8_t> marks(strata.size());
  for (size_t row = 0; row < marks.size(); ++row) {
    const int64_t stratum = strata[row];
    const int64_t unit = keys.empty() ? seen_.at(stratum)++ : static_cast<int64_t>(keys[row]);
    marks[row] = hash_limits_.empty() ? is_drawn(stratum, unit) : keys[row] < hash_limits_[stratum];
  }
  return marks;
}

// A stratum is cut into as many even stretches as it has units to give, and one is drawn from each.
// A fixed step would not do, because rows often come in cycles.
bool StreamSplitter::is_drawn(int64_t stratum, int64_t unit) const {
  const __int128_t size = sizes_[stratum];
  const __int128_t count = held_out_[stratum];
  if (count <= 0) return false;
  const __int128_t stretch = unit * count / size;
  const auto begin = static_cast<int64_t>((stretch * size + count - 1) / count);
  const auto end = static_cast<int64_t>(((stretch + 1) * size + count - 1) / count);
  const uint64_t draw = RandomKey().child(begin * std::ssize(sizes_) + stratum).all_bits() >> 1;
  return unit == begin + static_cast<int64_t>(draw) % (end - begin);
}

}  // namespace hornbeam
