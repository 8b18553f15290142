#pragma once

#include <optional>

#include "tuning/encoding.h"

namespace hornbeam {

// Proposes encodings whose tables fit in a number of bytes. Columns under a monotone constraint
// get no statistics. Borrows the examples and the statistics.
class EncodingChoice {
 public:
  // With no bytes, or for sparse rows, the user's columns are the only encoding.
  EncodingChoice(const Examples& examples, const TargetStatistics& statistics, const Params& params,
                 int64_t most_bytes, int threads);

  // Statistics stand in for the categorical columns that have too few rows for each category.
  Encoding first() const;

  // They stand in for all with more than two categories. Absent if that is the same.
  std::optional<Encoding> for_all_categories() const;

  bool has_more_to_offer() const { return !candidates().empty(); }

  // Adds the pairs of columns, and the repeating values of numeric columns, whose buckets best
  // explain what a model of `encoding` has left: `gradients`, a plane for each output. Absent if
  // none does so beyond chance.
  std::optional<Encoding> extended(Encoding encoding,
                                   std::span<const GradientPair> gradients) const;

 private:
  using Parts = std::vector<const Levels*>;

  bool is_thin(const Levels& levels) const;
  Encoding replacing(std::vector<const Levels*> replaced) const;
  std::vector<Parts> candidates() const;
  int64_t bytes_per_key(const Buckets& buckets) const;

  const Examples& examples_;
  const TargetStatistics& statistics_;
  int64_t most_bytes_;
  Threads threads_;
  bool allows_pairs_;
  std::vector<Levels> categorical_;
  std::vector<Levels> repeating_;  // numeric columns with several rows for each value
};

}  // namespace hornbeam
