#include "tuning/derived_features.h"

#include "math/calendar.h"
#include "predict/word_columns.h"

namespace hornbeam {
namespace {

std::vector<int32_t> sources_of(const Buckets& buckets) {
  std::vector<int32_t> sources(buckets.parts.size());
  std::ranges::transform(buckets.parts, sources.begin(), &KeyPart::column);
  return sources;
}

class StatisticFeature final : public DerivedFeature {
 public:
  StatisticFeature(const TargetStatistics& statistics, Buckets buckets, bool masks)
      : DerivedFeature(sources_of(buckets), statistics.width(buckets)),
        statistics_(statistics),
        buckets_(std::move(buckets)),
        masks_(masks) {}

  int64_t bytes() const override {
    return buckets_.others() * bytes_per_key(statistics_, buckets_);
  }
  Derivation derivation() const override { return statistics_.derivation_of(buckets_); }
  void write(const RowOrder& order, float* planes) const override {
    statistics_.write_ordered(buckets_, order, masks_, planes);
  }

 private:
  const TargetStatistics& statistics_;
  Buckets buckets_;
  bool masks_;
};

// One that owes nothing to the examples' labels.
class FixedFeature final : public DerivedFeature {
 public:
  FixedFeature(const Examples& examples, Derivation derivation)
      : DerivedFeature(derivation.sources, derivation.width()),
        examples_(examples),
        derivation_(std::move(derivation)) {}

  bool reads_labels() const override { return false; }
  Derivation derivation() const override { return derivation_; }
  void write(const RowOrder& /*order*/, float* planes) const override {
    derive(derivation_, examples_.content.table(), planes);
  }

 private:
  const Examples& examples_;
  Derivation derivation_;
};

// value_of(the source's value, a derived column) gives each cell.
template <class ValueOf>
void derive_from_one(const Derivation& derivation, const Table& table, float* planes,
                     const ValueOf& value_of) {
  for (int32_t column = 0; column < derivation.width(); ++column) {
    for (const Batch& batch : table.batches) {
      const ColumnView& source = batch.columns[derivation.sources.front()];
      for (int64_t row = 0; row < batch.rows; ++row) *planes++ = value_of(source.at(row), column);
    }
  }
}

}  // namespace

Feature statistic_feature(const TargetStatistics& statistics, Buckets buckets, bool masks) {
  return std::make_shared<const StatisticFeature>(statistics, std::move(buckets), masks);
}

Feature fixed_feature(const Examples& examples, Derivation derivation) {
  return std::make_shared<const FixedFeature>(examples, std::move(derivation));
}

Derivation calendar_of(int32_t column) {
  return {
      {column}, {std::begin(kCalendarPartNames), std::end(kCalendarPartNames)}, CalendarParts()};
}

int64_t bytes_per_key(const TargetStatistics& statistics, const Buckets& buckets) {
  return static_cast<int64_t>(sizeof(uint64_t) + sizeof(float) * statistics.width(buckets));
}

void derive(const Derivation& derivation, const Table& table, float* planes) {
  const int32_t width = derivation.width();
  if (const auto* words = std::get_if<WordTable>(&derivation.rule)) {
    const Categories* texts = dictionary_of(table.schema, derivation.sources.front());
    const std::vector<int32_t> values = word_values(*words, numbers_below<int32_t>(width),
                                                    texts != nullptr ? *texts : Categories());
    const int64_t count = std::ssize(values) / width;
    return derive_from_one(derivation, table, planes, [&](float code, int32_t column) {
      const bool is_text = code >= 0 && code < static_cast<float>(count);
      return is_text ? static_cast<float>(values[column * count + static_cast<int64_t>(code)])
                     : missing_value();
    });
  }
  if (const auto* rule = std::get_if<Combination>(&derivation.rule)) {
    for (const Batch& batch : table.batches) {
      for (int64_t row = 0; row < batch.rows; ++row)
        *planes++ =
            rule->of([&](int32_t at) { return batch.columns[derivation.sources[at]].at(row); });
    }
    return;
  }
  const auto* statistics = std::get_if<StatisticTable>(&derivation.rule);
  if (statistics == nullptr) return derive_from_one(derivation, table, planes, calendar_part);
  std::vector<KeyPart> parts;
  parts.reserve(derivation.sources.size());
  for (const int32_t source : derivation.sources)
    parts.push_back({source, statistics->edges[parts.size()]});
  const std::vector<int32_t> found = find_buckets(parts, statistics->keys, table);
  for (int32_t column = 0; column < width; ++column) {
    for (const int64_t entry : found) *planes++ = statistics->values[entry * width + column];
  }
}

}  // namespace hornbeam
