#include "tuning/input_choice.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/caller.h"
#include "base/threads.h"
#include "compute/staging.h"
#include "ingest/copy.h"
#include "model/tree_columns.h"
#include "predict/input_reader.h"
#include "train/trainer.h"

namespace hornbeam {
namespace {

constexpr int64_t kSampledValues = 20'000;

// Fewer merged rows are chance: random values collide too.
constexpr int64_t kFewestMergedRows = 6;
constexpr double kLeastMergedShare = 0.005;

// Sparse rows get their zeros written out if that makes them at most this much larger, or small.
constexpr double kMostGrowth = 8;
constexpr double kFewCells = 1 << 16;
constexpr double kMostCells = 0x1p32;

bool may_lose_digits(const ColumnView& view) {
  return view.recode == nullptr && view.values.type != ValueType::kFloat32 &&
         size_of(view.values.type) >= 4;
}

bool spans_days(std::span<const double> times) {
  constexpr double kTwoDays = 2 * 24 * 3600;
  return !times.empty() && std::ranges::max(times) - std::ranges::min(times) > kTwoDays;
}

// Whether float32 joins values that the bins, or statistics of repeating values, would part. A
// ranked column has no calendar parts, so for one that could have them it takes far more: a large
// share of the rows in bursts of a few minutes.
bool is_coarser_than_bins(std::span<const double> all, int32_t max_bin, bool has_calendar) {
  constexpr int64_t kMostBursts = 50;
  constexpr double kLeastShareInBursts = 0.25;
  std::vector<double> values;
  const int64_t step = ceil_div(std::ssize(all), kSampledValues);
  for (int64_t index = 0; index < std::ssize(all); index += step) values.push_back(all[index]);
  std::ranges::sort(values);
  const int64_t count = std::ssize(values);
  const bool are_whole =
      std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  int64_t distinct = 1;
  for (int64_t index = 1; index < count; ++index)
    distinct += values[index] != values[index - 1] ? 1 : 0;
  const bool are_codes = are_whole && count >= 4 * distinct;
  const int64_t half_a_bin = has_calendar ? greater(count / kMostBursts, kFewestMergedRows)
                             : are_codes  ? 0
                                          : count / (2 * int64_t{lesser(max_bin, 1024)});
  int64_t merged = 0;
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (end < count && static_cast<float>(values[end]) == static_cast<float>(values[first]))
      ++end;
    const double width = values[end - 1] - values[first];
    const double noise = are_whole ? 0 : kRoundingNoise * std::abs(values[first]);
    if (width > noise && end - first >= half_a_bin) merged += end - first;
  }
  return merged >= kFewestMergedRows &&
         static_cast<double>(merged) >=
             (has_calendar ? kLeastShareInBursts : kLeastMergedShare) * static_cast<double>(count);
}

// Every value but the smallest, or evenly spaced ones if there are too many.
std::vector<double> edges_between(std::vector<double> values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  const int64_t step = ceil_div<int64_t>(std::ssize(values), kMostStatisticLevels);
  std::vector<double> edges;
  for (int64_t index = step; index < std::ssize(values); index += step) {
    edges.push_back(values[index] + 0.0);
  }
  return edges;
}

std::vector<double> present_values_of(const Table& table, int32_t column) {
  std::vector<double> values;
  for (const Batch& batch : table.batches) {
    if (!may_lose_digits(batch.columns[column])) continue;
    const Batch alone =
        batch_on(host_memory(), {batch.memory, batch.rows, {batch.columns[column]}});
    for (int64_t row = 0; row < batch.rows; ++row) {
      const double value = exact_value(alone.columns.front(), row);
      if (!std::isnan(value)) values.push_back(value);
    }
  }
  return values;
}

// Calls use(column, the entries' view, an entry's position).
template <class Use>
void for_each_entry(const Table& table, const Use& use) {
  for (const Batch& given : table.batches) {
    const Batch batch = batch_on(host_memory(), given);
    const SparseView& sparse = batch.sparse.value();
    const auto [first, end] = entry_span(batch);
    for (int64_t entry = first; entry < end; ++entry) {
      use(sparse.columns[entry], sparse.entries, entry);
    }
  }
}

// Of the columns in which float32 changes some value.
std::map<int32_t, std::vector<double>> present_entries_of(const Table& table) {
  std::vector<bool> is_rounded(table.schema.columns);
  for_each_entry(table, [&](int32_t column, const ColumnView& view, int64_t entry) {
    const double value = exact_value(view, entry);
    if (std::abs(value - static_cast<float>(value)) > 0) is_rounded[column] = true;
  });
  std::map<int32_t, std::vector<double>> values;
  for_each_entry(table, [&](int32_t column, const ColumnView& view, int64_t entry) {
    if (!is_rounded[column] || is_missing(view.at(entry))) return;
    values[column].push_back(exact_value(view, entry));
  });
  return values;
}

bool has_missing_entries(const Table& table) {
  bool found = false;
  for_each_entry(table, [&](int32_t /*column*/, const ColumnView& view, int64_t entry) {
    found = found || is_missing(view.at(entry));
  });
  return found;
}

// Calls use(the rank that a split or a statistic of the column compares with).
template <class Use>
void for_each_threshold(Model& model, int32_t column, const Use& use) {
  for_each_split(model, [&](TreeNode& node) {
    if (node.column == column) use(node.threshold);
  });
  for (Derivation& derivation : model.derivations) {
    auto* table = std::get_if<StatisticTable>(&derivation.rule);
    if (table == nullptr) continue;
    auto& edges = table->edges;
    for (size_t part = 0; part < edges.size(); ++part) {
      if (derivation.sources[part] == column) std::ranges::for_each(edges[part], use);
    }
  }
}

void keep_used_edges(Model& model, RankedColumn& ranked) {
  RankedColumn kept{ranked.column};
  for_each_threshold(model, ranked.column, [&](float rank) {
    if (const auto edge = ranked.edge_at(rank)) kept.edges.push_back(*edge);
  });
  std::ranges::sort(kept.edges);
  kept.edges.erase(std::unique(kept.edges.begin(), kept.edges.end()), kept.edges.end());
  for_each_threshold(model, ranked.column, [&](float& rank) {
    if (const auto edge = ranked.edge_at(rank)) rank = kept.rank_of(*edge);
  });
  ranked = std::move(kept);
}

}  // namespace

std::vector<RankedColumn> choose_ranked_columns(const Table& table, const Params& params,
                                                bool portable, int threads,
                                                std::span<const int32_t> time_columns) {
  const int32_t max_bin = RoundPlan(params).max_bin;
  std::vector<RankedColumn> ranked;
  const auto edges_for = [&](int32_t column, std::vector<double> values) {
    const bool has_calendar = std::ranges::count(time_columns, column) > 0 && spans_days(values);
    if (table.schema.is_categorical(column) || values.empty() ||
        !is_coarser_than_bins(values, max_bin, has_calendar)) {
      return std::vector<double>();
    }
    if (table.is_sparse()) values.push_back(0);
    return edges_between(std::move(values));
  };
  if (table.is_sparse()) {
    for (auto& [column, values] : present_entries_of(table)) {
      ranked.push_back({column, edges_for(column, std::move(values))});
    }
  } else {
    ranked.resize(table.schema.columns);
    Threads(table.memory().is_host() ? threads : 1)
        .run(table.schema.columns, [&](int64_t index, int) {
          const auto column = static_cast<int32_t>(index);
          ranked[column] = {column, edges_for(column, present_values_of(table, column))};
        });
  }
  std::erase_if(ranked, [](const RankedColumn& each) { return each.edges.empty(); });
  if (!portable || ranked.empty()) return ranked;
  warn(join_text("float32 merges distinct values of ", table.schema.describe(ranked.front().column),
                 ranked.size() > 1 ? join_text(" and ", ranked.size() - 1, " more") : "",
                 ", and a model that XGBoost can read cannot keep them apart. Subtract an offset "
                 "from such a column if the differences matter."));
  return {};
}

std::optional<float> marker_for_training(const Table& table, const Params& params,
                                         std::optional<float> given) {
  const std::optional<int64_t> entries = count_entries(table);
  if (!entries || given == 0.0F) return given;
  const double cells = static_cast<double>(table.rows()) * table.schema.columns;
  if (cells <= greater(kFewCells, kMostGrowth * static_cast<double>(*entries))) return given;
  const bool needs_zeros = given || std::ranges::count(table.schema.types, "c") > 0 ||
                           std::ranges::any_of(params.monotone_constraints, std::identity()) ||
                           has_missing_entries(table);
  if (!needs_zeros) return 0.0F;
  if (cells <= kMostCells) return given;
  throw InputError("sparse data with missing values, categories or monotone constraints needs its ",
                   "zeros written out, and ", table.rows(), " rows of ", table.schema.columns,
                   " columns are too many: use train or an XGB estimator");
}

void keep_those_with_calendars(const Table& table, const InputRules& rules,
                               std::vector<int32_t>& time_columns) {
  std::erase_if(time_columns, [&](int32_t column) {
    if (column < 0 || column >= table.schema.columns)
      throw InputError("there is no column ", column, " to hold times");
    if (table.is_sparse() || table.schema.is_categorical(column)) return true;
    const RankedColumn* ranked = rules.find_ranked(column);
    if (ranked == nullptr || ranked->keeps_hours()) return false;
    if (spans_days(ranked->edges)) {
      warn(table.schema.describe(column) +
           " gives no calendar parts, because the model tells apart times that are seconds apart. "
           "For both, add a copy of the column that is rounded to hours");
    }
    return true;
  });
}

void keep_hours(const Table& table, std::span<const int32_t> time_columns,
                std::vector<RankedColumn>& ranked) {
  for (const int32_t column : time_columns) {
    const RankedColumn rule{column};
    const auto moves = [&](double time) { return rule.rank_of(time) != static_cast<float>(time); };
    if (std::ranges::any_of(present_values_of(table, column), moves)) ranked.push_back(rule);
  }
  std::ranges::sort(ranked, {}, &RankedColumn::column);
}

void drop_unused_edges(Model& model) {
  std::erase_if(model.inputs.ranked, [&](const RankedColumn& ranked) {
    return ranked.keeps_hours() &&
           std::ranges::none_of(model.derivations, [&](const Derivation& each) {
             return std::ranges::count(each.sources, ranked.column) > 0;
           });
  });
  std::vector<RankedColumn> kept;
  for (RankedColumn& ranked : model.inputs.ranked) {
    const bool keeps_hours = ranked.keeps_hours();
    if (!keeps_hours) keep_used_edges(model, ranked);
    if (keeps_hours || !ranked.edges.empty()) kept.push_back(std::move(ranked));
  }
  model.inputs.ranked = std::move(kept);
}

void drop_unused_categories(Model& model) {
  std::vector<Categories>& dictionaries = model.schema.categories;
  if (dictionaries.empty()) return;
  const std::vector<bool> is_unused = schema_in_use(model).blank;
  for (int32_t column = 0; column < model.schema.columns; ++column) {
    if (is_unused[column]) dictionaries[column] = {};
  }
}

}  // namespace hornbeam
