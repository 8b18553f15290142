#include "tuning/encoding_choice.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "ingest/occupied_columns.h"
#include "model/category_index.h"
#include "tuning/entities.h"
#include "tuning/size_limit.h"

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

// An identifier, say, tells nothing of rows to come.
bool hardly_repeats(const Levels& levels) {
  return levels.in_use > kMostCategories &&
         int64_t{levels.in_use} * 100 > std::ssize(levels.of_row) * 99;
}

// About what a model file takes for the column's categories.
int64_t dictionary_bytes(const Schema& schema, int32_t column) {
  const Categories* dictionary = dictionary_of(schema, column);
  int64_t bytes = 0;
  for (int64_t code = 0; dictionary != nullptr && code < dictionary->size(); ++code)
    bytes += 4 + std::ssize(text_at(*dictionary, code));
  return bytes;
}

}  // namespace

EncodingChoice::EncodingChoice(const Examples& examples, const TargetStatistics& statistics,
                               const Labels& labels, const Params& params,
                               const FitOptions& options, int threads)
    : examples_(examples),
      statistics_(statistics),
      options_(options),
      threads_(threads),
      allows_pairs_(params.interaction_constraints.empty()),
      statistics_bytes_(options.statistics_bytes) {
  if (examples.content.sparse) return;
  const Schema& schema = examples.schema();
  const Table table = examples.content.table();
  for (int32_t column = 0; column < schema.columns; ++column) {
    if (!schema.is_categorical(column) || std::ssize(left_out_) + 1 == schema.columns) continue;
    const bool only_tells_groups = !labels.groups.empty() &&
                                   stays_within_groups(levels_of(table, {column}), labels.groups) &&
                                   !is_free_text(schema, column);
    if (only_tells_groups) left_out_.push_back(column);
  }
  if (options.model_bytes)
    share_out(usable_bytes(*options.model_bytes) - bytes_beside_trees(schema, params));
  if (options.statistics_bytes == 0) return;
  std::ranges::copy_if(options.time_columns, back_inserter(times_),
                       [&](int32_t column) { return !params.is_monotone(column); });
  // A table of numbers alone keeps a model that XGBoost can read.
  if (std::ranges::find(schema.types, "c") == schema.types.end()) return;
  std::vector<std::optional<Levels>> found(schema.columns);
  threads_.run(schema.columns, [&](int64_t index, int) {
    const auto column = static_cast<int32_t>(index);
    if (params.is_monotone(column) || std::ranges::binary_search(left_out_, column)) return;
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

// Categories may take most of the room, the shortest lists first. Tables get half of what is left.
void EncodingChoice::share_out(int64_t room) {
  constexpr double kShareOfCategories = 0.7;
  const Schema& schema = examples_.schema();
  std::vector<std::pair<int64_t, int32_t>> lists;
  for (int32_t column = 0; column < schema.columns; ++column) {
    const int64_t bytes = dictionary_bytes(schema, column);
    if (bytes > 0 && !std::ranges::binary_search(left_out_, column))
      lists.emplace_back(bytes, column);
  }
  std::ranges::sort(lists);
  int64_t taken = 0;
  for (const auto& [bytes, column] : lists) {
    const bool fits =
        static_cast<double>(taken + bytes) <= kShareOfCategories * static_cast<double>(room);
    if (fits || std::ssize(left_out_) + std::ssize(words_only_) + 1 == schema.columns) {
      taken += bytes;
    } else if (statistics_bytes_ == 0 || !is_free_text(schema, column)) {
      too_large_.push_back(left_out_.emplace_back(column));
    } else {
      words_only_.push_back(column);
    }
  }
  std::ranges::sort(left_out_);
  statistics_bytes_ = clamped<int64_t>((room - taken) / 2, 0, statistics_bytes_);
}

int64_t EncodingChoice::bytes_for(const EncodingSpec& spec) const {
  const Encoding encoding = make(spec, false);
  std::set<int32_t> read(encoding.columns.begin(), encoding.columns.end());
  int64_t bytes = 0;
  for (const Feature& feature : encoding.features) {
    bytes += feature->bytes();
    read.insert(feature->sources().begin(), feature->sources().end());
  }
  for (const int32_t column : read) {
    if (std::ranges::count(words_only_, column) == 0)
      bytes += dictionary_bytes(examples_.schema(), column);
  }
  return bytes;
}

bool EncodingChoice::is_thin(const Levels& levels) const {
  return levels.in_use > kFewCategories &&
         (levels.in_use > kMostCategories || levels.in_use * kRowsPerCategory > examples_.rows());
}

// Null if the column can have no statistics on these rows.
const Levels* EncodingChoice::levels_for(int32_t column) const {
  if (std::ranges::count(words_only_, column) > 0) return nullptr;
  for (const std::vector<Levels>* kind : {&categorical_, &repeating_}) {
    for (const Levels& levels : *kind) {
      if (levels.part.column == column) return &levels;
    }
  }
  return nullptr;
}

// Returns the bytes that are left.
int64_t EncodingChoice::replace_columns(const EncodingSpec& spec, int64_t bytes,
                                        Encoding& encoding) const {
  Parts columns;
  for (const int32_t column : spec.replaced) {
    if (const Levels* levels = levels_for(column)) columns.push_back(levels);
  }
  // The narrowest come first, and leave what they do not need of their share to the others.
  std::ranges::stable_sort(columns, {}, &Levels::in_use);
  for (int64_t waiting = std::ssize(columns); const Levels* levels : columns) {
    const int64_t share = bytes / waiting--;
    std::erase(encoding.columns, levels->part.column);
    const bool is_only_column = encoding.columns.empty() && encoding.features.empty();
    if (hardly_repeats(*levels) && !is_only_column) continue;
    Buckets buckets = buckets_of({&levels, 1});
    const int64_t most = share / bytes_per_key(statistics_, buckets);
    encoding.features.push_back(
        statistic_feature(statistics_, with_largest_buckets(std::move(buckets), most),
                          std::ranges::count(spec.masked, levels->part.column) > 0));
    bytes -= encoding.features.back()->bytes();
  }
  return bytes;
}

Encoding EncodingChoice::make(const EncodingSpec& spec, bool with_combinations) const {
  const Schema& schema = examples_.schema();
  // Of hashed sparse data, trees draw only from the columns that have entries.
  if (examples_.content.fields.floats("feature_weights").planes.empty()) {
    Encoding occupied{occupied_columns(single_process(), counted_rows_of(examples_.table()))};
    if (!occupied.columns.empty()) return occupied;
  }
  Encoding encoding{numbers_below<int32_t>(schema.columns)};
  if (examples_.content.sparse) return encoding;
  for (const int32_t column : left_out_) std::erase(encoding.columns, column);
  for (const int32_t column : words_only_) std::erase(encoding.columns, column);
  for (const int32_t column : spec.dropped) std::erase(encoding.columns, column);
  if (options_.start) {
    for (const Derivation& inherited : options_.start->derivations)
      encoding.features.push_back(fixed_feature(examples_, inherited));
  }
  for (const int32_t column : times_) {
    if (std::ranges::count(spec.calendars, column) == 0) continue;
    encoding.features.push_back(fixed_feature(examples_, calendar_of(column)));
    if (!spec.keeps_times) std::erase(encoding.columns, column);
  }
  for (const Derivation& combination : spec.combinations) {
    if (with_combinations) encoding.features.push_back(fixed_feature(examples_, combination));
  }
  int64_t bytes = statistics_bytes_;
  for (const int32_t column : spec.words) {
    if (levels_for(column) == nullptr && std::ranges::count(words_only_, column) == 0) continue;
    const int64_t share = statistics_bytes_ / 2 / std::ssize(spec.words);
    if (const Feature words = word_feature(examples_, statistics_, column, share))
      bytes -= encoding.features.emplace_back(words)->bytes();
  }
  bytes = replace_columns(spec, bytes, encoding);
  for (const std::vector<int32_t>& columns : spec.statistics) {
    Parts parts(columns.size());
    std::ranges::transform(columns, parts.begin(),
                           [&](int32_t column) { return levels_for(column); });
    if (std::ranges::count(parts, nullptr) > 0) continue;
    const Feature added = statistic_feature(statistics_, buckets_of(parts));
    if (added->bytes() <= bytes) bytes -= encoding.features.emplace_back(added)->bytes();
  }
  return encoding;
}

EncodingSpec EncodingChoice::first() const {
  EncodingSpec spec{.calendars = times_};
  for (const Levels& levels : categorical_) {
    if (is_thin(levels)) spec.replaced.push_back(levels.part.column);
  }
  return spec;
}

EncodingSpec EncodingChoice::first_for(std::span<const Fold> folds) const {
  constexpr double kLeastNewShare = 0.05;
  EncodingSpec spec = first();
  for (const Levels& levels : categorical_) {
    if (levels.in_use <= 2 || new_share(levels, folds) < kLeastNewShare) continue;
    spec.masked.push_back(levels.part.column);
    if (!is_thin(levels)) spec.replaced.push_back(levels.part.column);
  }
  return spec;
}

std::optional<EncodingSpec> EncodingChoice::without_entity_columns(
    EncodingSpec spec, std::span<const double> groups) const {
  if (examples_.content.sparse) return std::nullopt;
  const std::vector<int32_t> columns = make(spec, false).columns;
  for (const int32_t column : columns) {
    if (std::ranges::count(spec.calendars, column) == 0 &&
        describes_entities(examples_.table(), column, groups))
      spec.dropped.push_back(column);
  }
  const bool changes = !spec.dropped.empty() && spec.dropped.size() < columns.size();
  return changes ? std::optional(spec) : std::nullopt;
}

std::optional<EncodingSpec> EncodingChoice::with_words(EncodingSpec spec) const {
  for (const Levels& levels : categorical_) {
    if (is_thin(levels) && is_free_text(examples_.schema(), levels.part.column))
      spec.words.push_back(levels.part.column);
  }
  return spec.words.empty() ? std::nullopt : std::optional(spec);
}

std::optional<EncodingSpec> EncodingChoice::with_calendars_alone(EncodingSpec spec) {
  spec.keeps_times = false;
  return spec.calendars.empty() ? std::nullopt : std::optional(spec);
}

std::optional<EncodingSpec> EncodingChoice::without_calendars(EncodingSpec spec) {
  return std::exchange(spec.calendars, {}).empty() ? std::nullopt : std::optional(spec);
}

std::optional<EncodingSpec> EncodingChoice::for_all_categories(EncodingSpec spec) const {
  const size_t before = std::exchange(spec.replaced, {}).size();
  for (const Levels& levels : categorical_) {
    const int32_t column = levels.part.column;
    if (levels.in_use > 2 && std::ranges::count(spec.dropped, column) == 0)
      spec.replaced.push_back(column);
  }
  return spec.replaced.size() == before ? std::nullopt : std::optional(spec);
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

std::optional<EncodingSpec> EncodingChoice::extended(
    EncodingSpec spec, std::span<const GradientPair> gradients) const {
  const std::vector<Parts> all = candidates();
  std::vector<std::pair<double, int64_t>> ranked(all.size());
  threads_.run(std::ssize(all), [&](int64_t number, int) {
    ranked[number] = {-evidence_of(buckets_of(all[number]), gradients), number};
  });
  std::ranges::sort(ranked);

  for (const auto& [negated, number] : ranked) {
    if (-negated < kLeastEvidence || spec.statistics.size() == kMostAdded) break;
    std::vector<int32_t>& columns = spec.statistics.emplace_back();
    for (const Levels* levels : all[number]) columns.push_back(levels->part.column);
  }
  return spec.statistics.empty() ? std::nullopt : std::optional(spec);
}

}  // namespace hornbeam
