#pragma once

#include <optional>

#include "tuning/encoding.h"

namespace hornbeam {

// An encoding by its columns alone, so that it can be made for other rows.
struct EncodingSpec {
  // Categorical columns. Target statistics stand in for each, unless its values hardly repeat.
  std::vector<int32_t> replaced{};
  std::vector<std::vector<int32_t>> statistics{};  // more of them: the columns of each
  std::vector<int32_t> calendars{};
  std::vector<int32_t> words{};
  bool keeps_times = true;                 // beside their calendar parts
  std::vector<Derivation> combinations{};  // only for ModelKind::kCombined
  // Of the replaced columns. Some training rows pose as being of a new category, so that trees
  // learn what to predict for one.
  std::vector<int32_t> masked{};
  std::vector<int32_t> dropped{};
};

// Proposes encodings whose tables fit in a number of bytes. Columns under a monotone constraint
// get no derived columns. Borrows the examples, the statistics and the options.
class EncodingChoice {
 public:
  // With no bytes, or for sparse rows, the user's columns are the only encoding.
  EncodingChoice(const Examples& examples, const TargetStatistics& statistics, const Labels& labels,
                 const Params& params, const FitOptions& options, int threads);

  // Leaves out what these rows, or the limit of bytes, do not allow.
  Encoding make(const EncodingSpec& spec, bool with_combinations) const;

  // Statistics stand in for the categorical columns that have too few rows for each category, and
  // times get their calendar parts.
  EncodingSpec first() const;

  // The same, with masks for the columns in which these folds often hold out new categories.
  EncodingSpec first_for(std::span<const Fold> folds) const;

  // Each of these is absent if it would change nothing.
  std::optional<EncodingSpec> with_words(EncodingSpec spec) const;
  static std::optional<EncodingSpec> with_calendars_alone(EncodingSpec spec);
  static std::optional<EncodingSpec> without_calendars(EncodingSpec spec);
  // Drops the columns that are constant within each group or, without groups, in long runs of rows.
  // Trees can tell entities apart by them, and then learn levels that new entities do not have.
  std::optional<EncodingSpec> without_entity_columns(EncodingSpec spec,
                                                     std::span<const double> groups) const;
  // Statistics stand in for all columns with more than two categories.
  std::optional<EncodingSpec> for_all_categories(EncodingSpec spec) const;

  // About what a model's file takes for the encoding's categories and tables.
  int64_t bytes_for(const EncodingSpec& spec) const;

  // The columns whose categories do not fit the limit on the model's size.
  const std::vector<int32_t>& too_large() const { return too_large_; }

  bool has_more_to_offer() const { return !candidates().empty(); }

  // Adds the pairs of columns, and the repeating values of numeric columns, whose buckets best
  // explain what a model of `spec` has left: `gradients`, a plane for each output. Absent if none
  // does so beyond chance.
  std::optional<EncodingSpec> extended(EncodingSpec spec,
                                       std::span<const GradientPair> gradients) const;

 private:
  using Parts = std::vector<const Levels*>;

  void share_out(int64_t room);
  bool is_thin(const Levels& levels) const;
  const Levels* levels_for(int32_t column) const;
  int64_t replace_columns(const EncodingSpec& spec, int64_t bytes, Encoding& encoding) const;
  std::vector<Parts> candidates() const;

  const Examples& examples_;
  const TargetStatistics& statistics_;
  const FitOptions& options_;
  Threads threads_;
  bool allows_pairs_;
  int64_t statistics_bytes_;
  std::vector<int32_t> left_out_;  // columns that only tell groups apart, or are too large
  std::vector<int32_t> too_large_;
  std::vector<int32_t> words_only_;  // free text whose values would not fit
  std::vector<int32_t> times_;
  std::vector<Levels> categorical_;
  std::vector<Levels> repeating_;  // numeric columns with several rows for each value
};

}  // namespace hornbeam
