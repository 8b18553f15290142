#pragma once

#include <memory>

#include "tuning/target_statistics.h"

// Derived columns as training sees them.
namespace hornbeam {

class DerivedFeature {
 public:
  DerivedFeature(std::vector<int32_t> sources, int32_t width)
      : sources_(std::move(sources)), width_(width) {}
  virtual ~DerivedFeature() = default;

  const std::vector<int32_t>& sources() const { return sources_; }
  int32_t width() const { return width_; }

  virtual bool reads_labels() const { return true; }

  // Of the model's memory.
  virtual int64_t bytes() const { return 0; }

  // From all the examples, for the model to keep.
  virtual Derivation derivation() const = 0;

  // Writes a plane for each column, over all the examples. Only the labels of the rows in `order`
  // are used, and none reaches a row of its own unit.
  virtual void write(const RowOrder& order, float* planes) const = 0;

 private:
  std::vector<int32_t> sources_;
  int32_t width_;
};

using Feature = std::shared_ptr<const DerivedFeature>;

// These borrow the examples and the statistics.
Feature statistic_feature(const TargetStatistics& statistics, Buckets buckets, bool masks = false);
Feature fixed_feature(const Examples& examples, Derivation derivation);

// Null unless some words are common in the column, and fit in `most_bytes`.
Feature word_feature(const Examples& examples, const TargetStatistics& statistics, int32_t column,
                     int64_t most_bytes);

// Whether the column's categories are mostly texts of three words or more.
bool is_free_text(const Schema& schema, int32_t column);

Derivation calendar_of(int32_t column);

int64_t bytes_per_key(const TargetStatistics& statistics, const Buckets& buckets);

// Writes a plane for each derived column, as a model computes it. The table is dense and lies on
// the host. It has the model's columns and codes, but a text may have any code in its dictionary.
void derive(const Derivation& derivation, const Table& table, float* planes);

}  // namespace hornbeam
