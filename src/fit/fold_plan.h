#pragma once

#include "fit/labels.h"
#include "fit/splitter.h"

namespace hornbeam {

// Beyond this many rows, self-tuning chooses on a sample and trains one model.
constexpr int64_t kManyRows = 300'000;

enum class Validation : uint8_t {
  kRandom,       // each class or range of the label has its share in each fold
  kConsecutive,  // each fold is a stretch of the rows, or of each class's rows
  kGroups,       // whole groups or queries
  kTime,         // rows that are later than all that are trained on
  kGiven
};

std::string_view name_of(Validation validation);

// Rows in the order in which they may learn from each other's labels.
struct RowOrder {
  std::vector<int64_t> rows;
  // Where each unit ends among them. A row learns nothing from its own unit. If this is empty,
  // each row is a unit.
  std::vector<int64_t> ends{};

  template <class Use>
  void for_each_unit(const Use& use) const {
    const size_t units = ends.empty() ? rows.size() : ends.size();
    for (size_t unit = 0, first = 0; unit < units; ++unit) {
      const size_t end = ends.empty() ? unit + 1 : ends[unit];
      use(std::span(rows).subspan(first, end - first));
      first = end;
    }
  }
};

// Decides which rows validate a self-tuned model. Copies of a row have been merged. A unit is a
// group, or else the rows of one time, or else a row.
class FoldPlan {
 public:
  // `strata` has each row's class, or a number that rises with its label. It is borrowed.
  FoldPlan(const Labels& labels, std::span<const float> strata, bool are_classes,
           std::vector<Fold> given, int64_t seed);

  Validation kind() const { return kind_; }

  // Only between these two.
  void set_consecutive(bool is_consecutive) {
    kind_ = is_consecutive ? Validation::kConsecutive : Validation::kRandom;
  }

  int64_t units() const { return units_; }
  int64_t most_folds() const;

  // Whether each fold trains on all rows but its own, so that its model is one of all the data.
  bool trains_on_the_rest() const;

  // Its rows ascend, and its number may wrap around. With 0 folds no row is held out.
  Fold fold(int32_t number, int32_t folds) const;

  // By time if there are times, and otherwise at random.
  RowOrder order_of(std::span<const int64_t> training, RandomKey key) const;

  // About so many rows, ascending. Groups stay whole.
  std::vector<int64_t> sample(int64_t size) const;

 private:
  int64_t rows() const { return std::ssize(strata_); }
  // Numeric labels count as one class.
  size_t classes() const;
  size_t class_of(int64_t row) const {
    return are_classes_ ? static_cast<size_t>(strata_[row]) : 0;
  }

  void number_units(const Labels& labels);
  bool is_sorted_by_label() const;
  bool is_sorted_by_class() const;
  int64_t validated_times() const;
  std::vector<int32_t> deal_at_random(int32_t folds) const;
  std::vector<int32_t> deal_in_stretches(int32_t folds) const;
  std::vector<int32_t> deal_groups(int32_t folds) const;
  Fold later_rows(int32_t number, int32_t folds) const;

  Validation kind_ = Validation::kRandom;
  std::span<const float> strata_;
  bool are_classes_;
  bool has_groups_;
  std::vector<Fold> given_;
  RandomKey key_;
  int64_t units_;
  std::vector<int64_t> unit_of_row_;  // in order of time, if any; empty if each row is a unit
  std::vector<int64_t> by_label_;     // the rows, unless there are many
};

// Whether neighbouring rows are more alike than others, in the label or in some column. The table
// lies on the host.
bool neighbours_are_alike(const Table& table, std::span<const float> labels);

}  // namespace hornbeam
