#include "tuning/buckets.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "compute/statistic_look_up.h"
#include "math/routing.h"

namespace hornbeam {
namespace {

// Stops early if `use` returns false.
template <class Use>
bool for_each_value(const Table& table, int32_t column, const Use& use) {
  for (const Batch& batch : table.batches) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      if (!use(batch.columns[column].at(row))) return false;
    }
  }
  return true;
}

// A counting sort by each part in turn, from the last.
std::vector<int64_t> rows_by_key(std::span<const Levels* const> parts) {
  std::vector<int64_t> order(parts.front()->of_row.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<int64_t> sorted(order.size());
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const std::vector<int32_t>& levels = (*part)->of_row;
    std::vector<int64_t> starts((*part)->end + 2);
    for (const int32_t level : levels) ++starts[level + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const int64_t row : order) sorted[starts[levels[row] + 1]++] = row;
    order.swap(sorted);
  }
  return order;
}

}  // namespace

Levels levels_of(const Table& table, KeyPart part) {
  Levels levels{std::move(part)};
  const std::vector<float>& edges = levels.part.edges;
  const bool is_categorical = table.schema.is_categorical(levels.part.column);
  const HashedTable::Part reader{0, is_categorical ? -1 : static_cast<int32_t>(edges.size()),
                                 edges.data()};
  levels.of_row.reserve(table.rows());
  for_each_value(table, levels.part.column, [&](float value) {
    levels.of_row.push_back(reader.level_of(as_feature(value)));
    levels.end = greater(levels.end, levels.of_row.back() + 1);
    return true;
  });
  std::vector<bool> occurs(levels.end + 1);
  for (const int32_t level : levels.of_row) occurs[level + 1] = true;
  levels.in_use = static_cast<int32_t>(std::count(occurs.begin(), occurs.end(), true));
  return levels;
}

std::optional<Levels> levels_of_values(const Table& table, int32_t column, int64_t most) {
  most = lesser<int64_t>(most, kMostStatisticLevels);
  std::unordered_set<float> values;
  const bool are_few = for_each_value(table, column, [&](float value) {
    if (!is_missing(value)) values.insert(as_feature(value) + 0.0F);
    return std::ssize(values) <= most;
  });
  if (!are_few || values.size() < 2) return std::nullopt;
  std::vector<float> edges(values.begin(), values.end());
  std::ranges::sort(edges);
  edges.erase(edges.begin());
  return levels_of(table, {column, std::move(edges)});
}

std::vector<int64_t> Buckets::sizes() const {
  std::vector<int64_t> sizes(keys.size() + 1);
  for (const int32_t bucket : of_row) ++sizes[bucket];
  return sizes;
}

Buckets buckets_of(std::span<const Levels* const> parts) {
  Buckets buckets{.of_row = std::vector<int32_t>(parts.front()->of_row.size())};
  for (const Levels* levels : parts) buckets.parts.push_back(levels->part);
  for (const int64_t row : rows_by_key(parts)) {
    uint64_t key = 0;
    for (const Levels* levels : parts) key = extended_statistic_key(key, levels->of_row[row]);
    if (buckets.keys.empty() || buckets.keys.back() != key) buckets.keys.push_back(key);
    buckets.of_row[row] = buckets.others() - 1;
  }
  return buckets;
}

Buckets with_largest_buckets(Buckets buckets, int64_t most) {
  if (buckets.others() <= most) return buckets;
  const std::vector<int64_t> sizes = buckets.sizes();
  std::vector<int64_t> ranked = sizes;
  std::nth_element(ranked.begin(), ranked.begin() + most, ranked.end(), std::greater<>());
  const int64_t too_small = ranked[most];
  std::vector<uint64_t> kept;
  std::vector<int32_t> renumbered(sizes.size(), -1);
  for (int32_t bucket = 0; bucket < buckets.others(); ++bucket) {
    if (sizes[bucket] <= too_small) continue;
    renumbered[bucket] = static_cast<int32_t>(kept.size());
    kept.push_back(buckets.keys[bucket]);
  }
  buckets.keys = std::move(kept);
  for (int32_t& bucket : buckets.of_row) {
    bucket = renumbered[bucket] < 0 ? buckets.others() : renumbered[bucket];
  }
  return buckets;
}

std::vector<int32_t> find_buckets(std::span<const KeyPart> parts, std::span<const uint64_t> keys,
                                  const Table& table) {
  std::vector<uint64_t> own(table.rows());
  for (const KeyPart& part : parts) {
    std::ranges::transform(own, levels_of(table, part).of_row, own.begin(), extended_statistic_key);
  }
  std::vector<int32_t> found(own.size());
  for (int64_t row = 0; row < std::ssize(found); ++row) {
    const auto place = std::ranges::lower_bound(keys, own[row]);
    const bool is_known = place != keys.end() && *place == own[row];
    found[row] = static_cast<int32_t>((is_known ? place : keys.end()) - keys.begin());
  }
  return found;
}

}  // namespace hornbeam
