#include "tuning/encoding_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ingest/occupied_columns.h"

namespace hornbeam {
namespace {

// Splits on a column's own categories serve well up to this many, and up to a byte's worth if
// they have this many rows each.
constexpr int32_t kFewCategories = 16;
constexpr int32_t kMostCategories = 255;
constexpr int64_t kRowsPerCategory = 40;

constexpr int64_t kRowsPerValue = 4;  // of a numeric column that repeats
constexpr int64_t kFewBuckets = 64;   // which trees tell apart by themselves
constexpr size_t kMostKeyColumns = 20;
constexpr size_t kMostAdded = 24;
constexpr double kLeastEvidence = 3;

// How far, in standard deviations, gradients agree within buckets more than independent ones would.
// The sum over pairs of rows in a bucket is what ordered means can exploit.
double evidence_of(const Buckets& buckets, std::span<const GradientPair> gradients) {
  struct Sums {
    double gradients = 0;
    double squares = 0;
    double fourth_powers = 0;
  };
  const size_t rows = buckets.of_row.size();
  const std::vector<int64_t> sizes = buckets.sizes();
  double agreement = 0;
  double variance = 0;
  for (size_t first = 0; first < gradients.size(); first += rows) {
    std::vector<Sums> of_buckets(sizes.size());
    for (size_t row = 0; row < rows; ++row) {
      const double gradient = gradients[first + row].gradient;
      const double square = gradient * gradient;
      Sums& sums = of_buckets[buckets.of_row[row]];
      sums = {sums.gradients + gradient, sums.squares + square,
              sums.fourth_powers + square * square};
    }
    for (size_t bucket = 0; bucket < sizes.size(); ++bucket) {
      const auto [sum, squares, fourth_powers] = of_buckets[bucket];
      const double weight = 1 / (static_cast<double>(sizes[bucket]) + kPriorRows);
      agreement += weight * (sum * sum - squares);
      variance += 2 * weight * weight * (squares * squares - fourth_powers);
    }
  }
  return variance > 0 ? agreement / std::sqrt(variance) : 0;
}

bool is_monotone(const Params& params, int32_t column) {
  return column < std::ssize(params.monotone_constraints) &&
         params.monotone_constraints[column] != 0;
}

// An identifier, say, tells nothing of rows to come.
bool hardly_repeats(const Levels& levels) {
  return levels.in_use > kMostCategories &&
         int64_t{levels.in_use} * 100 > std::ssize(levels.of_row) * 99;
}

}  // namespace

EncodingChoice::EncodingChoice(const Examples& examples, const TargetStatistics& statistics,
                               const Params& params, int64_t most_bytes, int threads)
    : examples_(examples),
      statistics_(statistics),
      most_bytes_(most_bytes),
      threads_(threads),
      allows_pairs_(params.interaction_constraints.empty()) {
  if (most_bytes == 0 || examples.content.sparse) return;
  const Schema& schema = examples.schema();
  const Table table = examples.content.table();
  // A table of numbers alone keeps a model that XGBoost can read.
  if (std::ranges::find(schema.types, "c") == schema.types.end()) return;
  std::vector<std::optional<Levels>> found(schema.columns);
  threads_.run(schema.columns, [&](int64_t index, int) {
    const auto column = static_cast<int32_t>(index);
    if (is_monotone(params, column)) return;
    found[column] = schema.is_categorical(column)
                        ? levels_of(table, {column})
                        : levels_of_values(table, column, examples.rows() / kRowsPerValue);
  });
  for (std::optional<Levels>& levels : found) {
    if (!levels || levels->in_use < 2) continue;
    (schema.is_categorical(levels->part.column) ? categorical_ : repeating_)
        .push_back(std::move(*levels));
  }
}

bool EncodingChoice::is_thin(const Levels& levels) const {
  return levels.in_use > kFewCategories &&
         (levels.in_use > kMostCategories || levels.in_use * kRowsPerCategory > examples_.rows());
}

int64_t EncodingChoice::bytes_per_key(const Buckets& buckets) const {
  return static_cast<int64_t>(sizeof(uint64_t) + sizeof(float) * statistics_.width(buckets));
}

Encoding EncodingChoice::replacing(std::vector<const Levels*> replaced) const {
  // Of hashed sparse data, trees draw only from the columns that have entries.
  if (examples_.content.fields.floats("feature_weights").planes.empty()) {
    Encoding occupied{occupied_columns(single_process(), counted_rows_of(examples_.table()))};
    if (!occupied.columns.empty()) return occupied;
  }
  Encoding encoding{std::vector<int32_t>(examples_.schema().columns)};
  std::iota(encoding.columns.begin(), encoding.columns.end(), 0);
  // The narrowest come first, and leave what they do not need of their share to the others.
  std::ranges::stable_sort(replaced, {}, &Levels::in_use);
  int64_t bytes = most_bytes_;
  int64_t waiting = std::ssize(replaced);
  for (const Levels* levels : replaced) {
    const int64_t share = bytes / waiting--;
    std::erase(encoding.columns, levels->part.column);
    const bool is_only_column = encoding.columns.empty() && encoding.bucketings.empty();
    if (hardly_repeats(*levels) && !is_only_column) continue;
    Buckets buckets = buckets_of({&levels, 1});
    const int64_t each = bytes_per_key(buckets);
    buckets = with_largest_buckets(std::move(buckets), share / each);
    bytes -= buckets.others() * each;
    encoding.bucketings.push_back(std::make_shared<const Buckets>(std::move(buckets)));
  }
  return encoding;
}

Encoding EncodingChoice::first() const {
  std::vector<const Levels*> replaced;
  for (const Levels& levels : categorical_) {
    if (is_thin(levels)) replaced.push_back(&levels);
  }
  return replacing(replaced);
}

std::optional<Encoding> EncodingChoice::for_all_categories() const {
  std::vector<const Levels*> replaced;
  for (const Levels& levels : categorical_) {
    if (levels.in_use > 2) replaced.push_back(&levels);
  }
  if (std::ranges::all_of(replaced, [&](const Levels* levels) { return is_thin(*levels); })) {
    return std::nullopt;
  }
  return replacing(replaced);
}

std::vector<EncodingChoice::Parts> EncodingChoice::candidates() const {
  std::vector<Parts> candidates;
  Parts columns;
  for (const std::vector<Levels>* kind : {&categorical_, &repeating_}) {
    const auto first = static_cast<int64_t>(columns.size());
    for (const Levels& levels : *kind) {
      if (levels.in_use > 2 && !hardly_repeats(levels)) columns.push_back(&levels);
    }
    std::ranges::stable_sort(columns.begin() + first, columns.end(), std::greater(),
                             &Levels::in_use);
  }
  columns.resize(lesser(columns.size(), kMostKeyColumns));
  const auto is_categorical = [&](const Levels* levels) {
    return examples_.schema().is_categorical(levels->part.column);
  };
  for (size_t one = 0; one < columns.size(); ++one) {
    if (!is_categorical(columns[one])) {
      if (columns[one]->in_use > kFewBuckets) candidates.push_back({columns[one]});
      continue;
    }
    for (size_t other = one + 1; allows_pairs_ && other < columns.size(); ++other) {
      if (int64_t{columns[one]->in_use} * columns[other]->in_use > kFewBuckets) {
        candidates.push_back({columns[one], columns[other]});
      }
    }
  }
  return candidates;
}

std::optional<Encoding> EncodingChoice::extended(Encoding encoding,
                                                 std::span<const GradientPair> gradients) const {
  const std::vector<Parts> all = candidates();
  std::vector<std::pair<double, int64_t>> ranked(all.size());
  threads_.run(std::ssize(all), [&](int64_t number, int) {
    ranked[number] = {-evidence_of(buckets_of(all[number]), gradients), number};
  });
  std::ranges::sort(ranked);

  int64_t bytes = most_bytes_;
  for (const auto& buckets : encoding.bucketings)
    bytes -= buckets->others() * bytes_per_key(*buckets);
  const size_t before = encoding.bucketings.size();
  for (const auto& [negated, number] : ranked) {
    if (-negated < kLeastEvidence || encoding.bucketings.size() == before + kMostAdded) break;
    Buckets buckets = buckets_of(all[number]);
    const int64_t needed = buckets.others() * bytes_per_key(buckets);
    if (needed > bytes) continue;
    bytes -= needed;
    encoding.bucketings.push_back(std::make_shared<const Buckets>(std::move(buckets)));
  }
  if (encoding.bucketings.size() == before) return std::nullopt;
  return encoding;
}

}  // namespace hornbeam
