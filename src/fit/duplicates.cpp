#include "fit/duplicates.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/orders.h"
#include "base/random.h"
#include "base/threads.h"
#include "matrix/matrix_export.h"
#include "predict/input_reader.h"

namespace hornbeam {
namespace {

// A row's "matches" are the other rows with the same features. They are put down to chance if
// chance alone would give the row all of them, or this many.
constexpr double kExpectedMatches = 2.5;

// The same for the matches that also share a label.
constexpr double kExpectedWithOneLabel = 0.5;

// Nobody pastes a table this many times, so such rows need stronger signs of being duplicates.
constexpr int64_t kManyMatches = 10;
constexpr double kExpectedWithManyMatches = 1e-4;

// A fraction that this share of the rows has is a setting, such as a dose, and no measurement.
constexpr double kShareOfASetting = 0.01;

// Features predict labels, so rows that are alike by chance agree at this many times chance's odds.
constexpr double kPredictiveOdds = 4;

// Fewer distinct rows may all come equally often by design.
constexpr int64_t kFewestPastedRows = 20;

uint64_t hash_of(int64_t place, uint64_t bits) {
  return RandomKey().child(place).child(static_cast<int64_t>(bits)).all_bits();
}

uint64_t hash_of(int64_t place, double value) {
  return hash_of(place, std::bit_cast<uint64_t>(value + 0.0));
}

// By code. Empty for a column without a dictionary.
std::vector<uint64_t> category_hashes(const Schema& schema, int32_t column) {
  std::vector<uint64_t> hashes;
  if (schema.categories.empty()) return hashes;
  const auto& values = schema.categories[column].values;
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&values)) {
    for (const int64_t value : *integers)
      hashes.push_back(hash_of(column, static_cast<uint64_t>(value)));
    return hashes;
  }
  for (const std::string& text : std::get<std::vector<std::string>>(values)) {
    RandomKey key;
    for (const char letter : text) key = key.child(static_cast<unsigned char>(letter));
    hashes.push_back(hash_of(column, key.all_bits()));
  }
  return hashes;
}

bool is_sparse(const Batch& batch) { return batch.sparse.has_value(); }

// Calls use(row, a hash of the column and the value, the value) for each value that is present.
// Threads take different rows.
template <class Use>
void for_each_present(const Table& table, std::span<const int32_t> ignored, const Use& use,
                      int threads = 1) {
  constexpr int64_t kGrain = 4096;
  const bool all_sparse = std::ranges::all_of(table.batches, is_sparse);
  std::vector<std::pair<int32_t, std::vector<uint64_t>>> columns;  // with their codes' hashes
  for (int32_t column = 0; !all_sparse && column < table.schema.columns; ++column) {
    if (!std::ranges::binary_search(ignored, column))
      columns.emplace_back(column, category_hashes(table.schema, column));
  }
  for (int64_t first = 0; const Batch& batch : table.batches) {
    Threads(threads).run_ranges(
        batch.sparse ? 0 : batch.rows, kGrain, [&](int64_t begin, int64_t end, int) {
          for (const auto& [column, of_codes] : columns) {
            const ColumnView view = batch.columns[column];
            for (int64_t row = begin; row < end; ++row) {
              const double value = exact_value(view, row);
              if (std::isnan(value)) continue;
              use(first + row,
                  of_codes.empty() ? hash_of(column, value) : of_codes[static_cast<size_t>(value)],
                  value);
            }
          }
        });
    first += batch.rows;
  }
  int64_t first = 0;
  for (const Batch& batch : table.batches) {
    for (int64_t row = 0; batch.sparse && row < batch.rows; ++row) {
      const SparseView& sparse = *batch.sparse;
      for (int64_t entry = sparse.row_starts[row]; entry < sparse.row_starts[row + 1]; ++entry) {
        const double value = exact_value(sparse.entries, entry);
        if (!std::isnan(value)) use(first + row, hash_of(sparse.columns[entry], value), value);
      }
    }
    first += batch.rows;
  }
}

std::vector<uint64_t> label_hashes(const Labels& labels) {
  std::vector<uint64_t> hashes(labels.rows);
  int64_t place = -1;  // features take the places from 0 up
  for (const auto* planes : {&labels.values, &labels.subtracted, &labels.base_margins}) {
    for (int64_t first = 0; first < std::ssize(*planes); first += labels.rows, --place) {
      for (int64_t row = 0; row < labels.rows; ++row) {
        hashes[row] += hash_of(place, (*planes)[first + row]);
      }
    }
  }
  return hashes;
}

bool numbers_the_rows(const Table& table, int32_t column) {
  const int64_t rows = table.rows();
  std::vector<bool> is_taken(2 * rows);  // by the value's remainder
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Batch& batch : table.batches) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      const double value = exact_value(batch.columns[column], row);
      if (!(value >= 0 && value < 0x1p53) || value != std::floor(value)) return false;
      low = lesser(low, value);
      high = greater(high, value);
      const int64_t remainder = static_cast<int64_t>(value) % (2 * rows);
      if (is_taken[remainder]) return false;
      is_taken[remainder] = true;
    }
  }
  return table.schema.is_categorical(column) || high - low < 2 * static_cast<double>(rows);
}

// Far quicker than sorting them, and most tables have no matches.
bool are_distinct(std::span<const uint64_t> hashes, int threads) {
  constexpr int64_t kAhead = 16;
  const uint64_t mask = std::bit_ceil(3 * hashes.size() / 2 + 1) - 1;
  const Buffer<uint64_t> table(host_memory(), static_cast<int64_t>(mask) + 1);
  Threads(threads).run_ranges(table.size(), 1 << 18, [&](int64_t begin, int64_t end, int) {
    std::fill(table.data() + begin, table.data() + end, 0);
  });
  std::atomic<bool> has_match = false;
  Threads(threads).run_ranges(std::ssize(hashes), 1 << 16, [&](int64_t row, int64_t end, int) {
    for (; row < end && !has_match; ++row) {
      __builtin_prefetch(table.data() + (hashes[lesser(row + kAhead, end - 1)] & mask), 1);
      const uint64_t own = greater<uint64_t>(hashes[row], 1);  // 0 is a free slot
      uint64_t held = 0;
      for (uint64_t slot = own & mask; held != own; slot = (slot + 1) & mask) {
        held = 0;
        if (__atomic_compare_exchange_n(table.data() + slot, &held, own, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
          break;
        }
      }
      if (held == own) has_match = true;
    }
  });
  return !has_match;
}

// A few columns of measurements already tell all rows apart.
bool first_columns_differ(const Table& table, std::vector<int32_t> ignored, int threads) {
  constexpr int32_t kFirst = 4;
  if (table.schema.columns < 3 * kFirst || std::ranges::any_of(table.batches, is_sparse))
    return false;
  std::erase_if(ignored, [](int32_t column) { return column >= kFirst; });
  for (int32_t column = kFirst; column < table.schema.columns; ++column) ignored.push_back(column);
  return are_distinct(feature_hashes(table, ignored, threads), threads);
}

using RowList = std::span<const int64_t>;

// The runs of `rows` that have equal hashes.
std::vector<RowList> runs_of(RowList rows, const std::vector<uint64_t>& hashes) {
  std::vector<RowList> runs;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    while (end < rows.size() && hashes[rows[end]] == hashes[rows[first]]) ++end;
    runs.push_back(rows.subspan(first, end - first));
  }
  return runs;
}

// Rows with the same features, and how often such rows would come if columns were independent.
struct MatchingRows {
  RowList rows;
  double share = 1;               // by the shares of their values among all rows
  double share_of_others = 1;     // by those among the other rows
  bool has_own_fraction = false;  // a value that is not whole, and that no other row has

  bool are_alike_by_chance(int64_t all_rows) const {
    const auto all = static_cast<double>(all_rows);
    const auto own = static_cast<double>(rows.size());
    if (share_of_others * (all - own) >= lesser(own - 1, kExpectedMatches)) return true;
    // A value that only these rows have, such as a town's name, is likely to come again if it is
    // about all that sets them apart.
    if (std::ssize(rows) < kManyMatches)
      return share_of_others == 0 && !has_own_fraction && share * all >= 1;
    return has_own_fraction ? share >= kShareOfASetting : share * all >= kExpectedWithManyMatches;
  }
};

// Values are counted by their hashes in a table of bounded size, so a rare one may count too often.
// Returns how many matches all rows together would have if the columns were independent.
double measure_shares(const Table& table, std::span<const int32_t> ignored,
                      std::span<MatchingRows> all) {
  const int64_t rows = table.rows();
  double cells = 1;
  for_each_present(table, ignored, [&](int64_t, uint64_t, double) { ++cells; });
  std::vector<uint32_t> counts(std::bit_ceil(static_cast<size_t>(lesser(16 * cells, 0x1p24))));
  const uint64_t mask = counts.size() - 1;
  for_each_present(table, ignored, [&](int64_t, uint64_t hash, double) { ++counts[hash & mask]; });
  std::vector<double> chances(rows, 1);  // that one other row has a row's values
  std::vector<MatchingRows*> led_by(rows);
  for (MatchingRows& matching : all) led_by[matching.rows.front()] = &matching;
  for_each_present(table, ignored, [&](int64_t row, uint64_t hash, double value) {
    const double count = lesser<double>(counts[hash & mask], static_cast<double>(rows));
    chances[row] *= (count - 1) / static_cast<double>(rows - 1);
    MatchingRows* matching = led_by[row];
    if (matching == nullptr) return;
    const auto own = static_cast<double>(matching->rows.size());
    matching->share *= count / static_cast<double>(rows);
    matching->share_of_others *= (count - own) / greater(static_cast<double>(rows) - own, 1.0);
    if (count == own && value != std::floor(value)) matching->has_own_fraction = true;
  });
  return static_cast<double>(rows - 1) * std::accumulate(chances.begin(), chances.end(), 0.0);
}

class DuplicateFinder {
 public:
  DuplicateFinder(const Table& table, const Labels& labels, std::vector<int32_t> ignored,
                  std::vector<uint64_t> of_features)
      : table_(table),
        ignored_(std::move(ignored)),
        of_features_(std::move(of_features)),
        of_labels_(label_hashes(labels)),
        order_(numbers_below(labels.rows)),
        originals_(order_) {}

  std::vector<int64_t> find() {
    std::ranges::sort(order_, {}, [&](int64_t row) {
      return std::tuple(of_features_[row], of_labels_[row], row);
    });
    const std::vector<RowList> alike = runs_of(order_, of_features_);
    std::vector<MatchingRows> suspects;
    for (const RowList rows : alike) {
      if (rows.size() > 1) suspects.push_back({rows});
    }
    join_pasted_tables(alike);
    const double expected = measure_shares(table_, ignored_, suspects);
    double found = 0;
    for (const MatchingRows& matching : suspects) {
      found += static_cast<double>(matching.rows.size() * (matching.rows.size() - 1));
    }
    // Among many rare rows some have a match by chance, and the table as a whole shows how many.
    const bool are_as_many_as_expected = found <= 2 * expected + 4 * std::sqrt(expected);
    std::erase_if(suspects, [&](const MatchingRows& matching) {
      return (are_as_many_as_expected && !matching.has_own_fraction) ||
             matching.are_alike_by_chance(rows());
    });
    for (const uint64_t hash : of_labels_) ++label_counts_[hash];
    if (!labels_agree_beyond_chance(suspects)) return originals_;
    for (const MatchingRows& matching : suspects) {
      for (const RowList same : runs_of(matching.rows, of_labels_)) {
        // Matches with other labels show that these features come again by themselves.
        const auto others = static_cast<double>(matching.rows.size() - same.size());
        if (others * share_of_label(same) < kExpectedWithOneLabel) join(same, std::ssize(same));
      }
    }
    return originals_;
  }

 private:
  int64_t rows() const { return std::ssize(order_); }

  // Deals the rows into sets of `copies`, each led by one of the first rows.
  void join(RowList same, int64_t copies) {
    const int64_t sets = std::ssize(same) / copies;
    for (int64_t place = 0; place < std::ssize(same); ++place) {
      originals_[same[place]] = same[place % sets];
    }
  }

  // A table that was pasted in n times has each of its rows a multiple of n times.
  void join_pasted_tables(std::span<const RowList> alike) {
    std::vector<RowList> distinct;
    int64_t copies = 0;
    for (const RowList rows : alike) {
      for (const RowList same : runs_of(rows, of_labels_)) {
        copies = std::gcd(copies, std::ssize(distinct.emplace_back(same)));
        if (copies == 1) return;
      }
    }
    // A design that has each of its levels equally often, and one label for each, looks the same.
    const bool is_balanced = std::ssize(alike) * copies == rows();
    const bool has_one_column = table_.schema.columns - std::ssize(ignored_) <= 1;
    if (is_balanced && (has_one_column || copies >= kManyMatches)) return;
    if (std::ssize(distinct) < kFewestPastedRows) return;
    for (const RowList same : distinct) join(same, copies);
  }

  // Among the other rows.
  double share_of_label(RowList same) const {
    const auto own = static_cast<double>(same.size());
    return (label_counts_.at(of_labels_[same.front()]) - own) /
           greater(static_cast<double>(rows()) - own, 1.0);
  }

  bool labels_agree_beyond_chance(std::span<const MatchingRows> suspects) const {
    double chance = 0;
    for (int64_t row = 0; row < rows(); ++row) chance += share_of_label(RowList(&row, 1));
    chance /= static_cast<double>(rows());
    double agreeing = 0;
    double differing = 0;
    for (const MatchingRows& matching : suspects) {
      const auto count = static_cast<double>(matching.rows.size());
      for (const RowList same : runs_of(matching.rows, of_labels_)) {
        const auto own = static_cast<double>(same.size());
        agreeing += own * (own - 1) / (count - 1);
        differing += own * (count - own) / (count - 1);
      }
    }
    return agreeing * (1 - chance) > kPredictiveOdds * differing * chance;
  }

  const Table& table_;
  std::vector<int32_t> ignored_;
  std::vector<uint64_t> of_features_;
  std::vector<uint64_t> of_labels_;
  std::vector<int64_t> order_;  // by features, then labels, then position
  std::unordered_map<uint64_t, double> label_counts_;
  std::vector<int64_t> originals_;
};

}  // namespace

std::vector<int64_t> find_originals(const Table& table, const Labels& labels, int threads) {
  std::vector<int32_t> ignored = identifier_columns(table);
  if (first_columns_differ(table, ignored, threads)) return numbers_below(labels.rows);
  std::vector<uint64_t> hashes = feature_hashes(table, ignored, threads);
  if (are_distinct(hashes, threads)) return numbers_below(labels.rows);
  return DuplicateFinder(table, labels, std::move(ignored), std::move(hashes)).find();
}

std::vector<int64_t> find_originals(const MatrixContent& content, int threads) {
  Labels labels{.rows = content.fields.rows()};
  for (const char* name : {"label", "label_lower_bound", "label_upper_bound", "base_margin"}) {
    const std::vector<float> planes = content.fields.floats(name).planes.to_host();
    labels.values.insert(labels.values.end(), planes.begin(), planes.end());
  }
  const Table* table = std::get_if<Table>(&content.rows);
  if (table != nullptr && !table->is_in_file()) {
    return find_originals({content.schema, move_copied_table(*table, host_memory()).batches},
                          labels, threads);
  }
  const HostRows values = present_values(content);
  return find_originals({content.schema, {values.view()}}, labels, threads);
}

std::vector<uint64_t> feature_hashes(const Table& table, std::span<const int32_t> ignored,
                                     int threads) {
  std::vector<uint64_t> hashes(table.rows());
  for_each_present(
      table, ignored, [&](int64_t row, uint64_t hash, double) { hashes[row] += hash; }, threads);
  return hashes;
}

std::vector<int32_t> identifier_columns(const Table& table) {
  std::vector<int32_t> columns;
  if (std::ranges::any_of(table.batches, is_sparse)) return columns;
  for (int32_t column = 0; column < table.schema.columns; ++column) {
    if (numbers_the_rows(table, column)) columns.push_back(column);
  }
  return columns;
}

}  // namespace hornbeam
