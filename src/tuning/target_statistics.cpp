#include "tuning/target_statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hornbeam {
namespace {

constexpr size_t kMostTargets = 8;

std::vector<int32_t> commonest_classes(const Examples& examples) {
  std::vector<double> weights(examples.classes);
  for (int64_t row = 0; row < examples.rows(); ++row) {
    weights[static_cast<size_t>(examples.fields.labels.data()[row])] += examples.weight(row);
  }
  std::vector<int32_t> classes(examples.classes);
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](int32_t each) { return weights[each]; });
  classes.resize(lesser(classes.size(), kMostTargets));
  std::ranges::sort(classes);
  return classes;
}

float code_of(const Buckets& buckets, int32_t bucket) {
  const int32_t code = bucket < buckets.others() ? statistic_level(buckets.keys[bucket], 0, 1) : -1;
  return code < 0 ? missing_value() : static_cast<float>(code);
}

}  // namespace

// One target's mean in each bucket, over the rows added so far.
class TargetStatistics::Means {
 public:
  Means(const TargetStatistics& statistics, const Target& target, const Buckets& buckets)
      : statistics_(statistics),
        target_(target),
        buckets_(buckets),
        sums_(buckets.others() + 1, {kPriorRows * target.prior, kPriorRows}) {}

  void add(int64_t row) {
    const double weight = statistics_.examples_.weight(row);
    Sums& sums = sums_[buckets_.of_row[row]];
    sums.values += weight * statistics_.value_of(target_, row);
    sums.weights += weight;
  }

  float of(int32_t bucket) const {
    return static_cast<float>(sums_[bucket].values / sums_[bucket].weights);
  }

 private:
  struct Sums {
    double values;
    double weights;
  };

  const TargetStatistics& statistics_;
  const Target& target_;
  const Buckets& buckets_;
  std::vector<Sums> sums_;
};

TargetStatistics::TargetStatistics(const Examples& examples) : examples_(examples) {
  const auto name = [](int32_t number) { return join_text("mean[", number, "]"); };
  if (examples.classes > 2) {
    for (const int32_t each : commonest_classes(examples))
      targets_.push_back({name(each), 0, each});
  } else {
    const int32_t columns = examples.fields.label_columns;
    for (int32_t column = 0; column < columns && targets_.size() < kMostTargets; ++column) {
      targets_.push_back({columns == 1 ? "mean" : name(column), column, -1});
    }
  }
  for (Target& target : targets_) {
    for (int64_t row = 0; row < examples.rows(); ++row) {
      target.prior += examples.weight(row) * value_of(target, row);
    }
    target.prior /= static_cast<double>(examples.rows());
  }
}

double TargetStatistics::value_of(const Target& target, int64_t row) const {
  const float label = examples_.signal()[target.label_column * examples_.rows() + row];
  if (target.of_class < 0) return label;
  return label == static_cast<float>(target.of_class) ? 1 : 0;
}

std::vector<float> TargetStatistics::standardised(int32_t target) const {
  const auto centred = [&](int64_t row) {
    return value_of(targets_[target], row) - targets_[target].prior;
  };
  double squares = 0;
  for (int64_t row = 0; row < examples_.rows(); ++row) squares += centred(row) * centred(row);
  const double deviation = std::sqrt(squares / static_cast<double>(examples_.rows()));
  std::vector<float> values(examples_.rows());
  for (int64_t row = 0; deviation > 0 && row < examples_.rows(); ++row) {
    values[row] = static_cast<float>(centred(row) / deviation);
  }
  return values;
}

bool TargetStatistics::shows_code(const Buckets& buckets) const {
  return buckets.parts.size() == 1 && examples_.schema().is_categorical(buckets.parts[0].column);
}

int32_t TargetStatistics::width(const Buckets& buckets) const {
  return static_cast<int32_t>(targets_.size()) + (shows_code(buckets) ? 2 : 1);
}

Derivation TargetStatistics::derivation_of(const Buckets& buckets) const {
  const int64_t stride = width(buckets);
  Derivation derivation;
  auto& table = derivation.rule.emplace<StatisticTable>(StatisticTable{.keys = buckets.keys});
  for (const KeyPart& part : buckets.parts) {
    derivation.sources.push_back(part.column);
    table.edges.push_back(part.edges);
  }
  table.values.resize((buckets.others() + 1) * stride);
  const auto add_value = [&](const std::string& name, const auto& of_bucket) {
    for (int32_t bucket = 0; bucket <= buckets.others(); ++bucket) {
      table.values[bucket * stride + derivation.width()] = of_bucket(bucket);
    }
    derivation.names.push_back(name);
  };
  for (const Target& target : targets_) {
    Means means(*this, target, buckets);
    for (int64_t row = 0; row < examples_.rows(); ++row) means.add(row);
    add_value(target.name, [&](int32_t bucket) { return means.of(bucket); });
  }
  std::vector<int64_t> sizes = buckets.sizes();
  sizes.back() = 0;
  // Trees also tell large buckets apart by their counts, so a new row must get the very count that
  // training rows had, which left themselves out.
  constexpr int64_t kLargestSmallBucket = 3;
  for (int64_t& size : sizes) size -= size > kLargestSmallBucket ? 1 : 0;
  add_value("count", [&](int32_t bucket) { return static_cast<float>(sizes[bucket]); });
  if (shows_code(buckets))
    add_value("code", [&](int32_t bucket) { return code_of(buckets, bucket); });
  return derivation;
}

void TargetStatistics::write_ordered(const Buckets& buckets, const RowOrder& order, bool masks,
                                     float* planes) const {
  constexpr double kMaskedShare = 0.15;
  const int64_t rows = examples_.rows();
  // A held-out row is unseen if no training row shares its bucket, and a masked row poses as one.
  std::vector<bool> is_trained(buckets.others() + 1);
  for (const int64_t row : order.rows) is_trained[buckets.of_row[row]] = true;
  std::vector<bool> is_unseen(rows);
  for (int64_t row = 0; row < rows; ++row) is_unseen[row] = !is_trained[buckets.of_row[row]];
  for (size_t place = 0; masks && place < order.rows.size(); ++place)
    is_unseen[order.rows[place]] =
        RandomKey().child(order.rows[place]).child(static_cast<int64_t>(place)).uniform() <
        kMaskedShare;
  const auto write_plane = [&](const auto& of_row) {
    for (int64_t row = 0; row < rows; ++row) planes[row] = of_row(row, buckets.of_row[row]);
    planes += rows;
  };
  for (const Target& target : targets_) {
    std::fill_n(planes, rows, missing_value());
    Means means(*this, target, buckets);
    order.for_each_unit([&](std::span<const int64_t> unit) {
      for (const int64_t row : unit) planes[row] = means.of(buckets.of_row[row]);
      for (const int64_t row : unit) means.add(row);
    });
    write_plane([&](int64_t row, int32_t bucket) {
      if (is_unseen[row]) return means.of(buckets.others());
      return is_missing(planes[row]) ? means.of(bucket) : planes[row];
    });
  }
  // A new row is not part of its bucket's count, so a training row is left out of its own too. A
  // row alone in its bucket stands for the unseen buckets, which have no code.
  std::vector<int64_t> sizes = buckets.sizes();
  sizes.back() = 1;
  write_plane([&](int64_t row, int32_t bucket) {
    return is_unseen[row] ? 0 : static_cast<float>(sizes[bucket] - 1);
  });
  if (!shows_code(buckets)) return;
  write_plane([&](int64_t row, int32_t bucket) {
    return sizes[bucket] > 1 && !is_unseen[row] ? code_of(buckets, bucket) : missing_value();
  });
}

}  // namespace hornbeam
