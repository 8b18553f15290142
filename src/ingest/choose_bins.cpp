// Bins come from a sample of rows chosen by a hash of their global numbers. A column whose sample
// is small, or has few distinct values, gets a second look at all rows.
#include <cmath>

#include "compute/array_kernel.h"
#include "compute/value_sample.h"
#include "data/categories.h"
#include "ingest/binner.h"
#include "ingest/occupied_columns.h"
#include "ingest/spilled_sample.h"

namespace hornbeam {
namespace {

double sample_size_for(int32_t max_bin) { return clamped(128.0 * max_bin, 0x1p15, 0x1p20); }

int64_t draws_for(double rate) {
  return static_cast<int64_t>(std::ceil(lesser(rate, 1.0) * kAllDraws));
}

RowSampling cut_rows() { return {.key = RandomKey(0, Draw::kCutRows)}; }

int64_t first_look_draws(int32_t max_bin, double rows) {
  return draws_for(sample_size_for(max_bin) / greater(rows, 1.0));
}

void check_ranks_agree(Communicator& group, const Schema& schema) {
  if (group.size() == 1) return;
  RandomKey digest = RandomKey().child(schema.columns);
  const auto add_text = [&](const std::string& text) {
    for (const char letter : text) digest = digest.child(static_cast<unsigned char>(letter));
    digest = digest.child(std::ssize(text));
  };
  for (const std::string& name : schema.names) add_text(name);
  for (int32_t column = 0; column < schema.columns; ++column) {
    if (!schema.is_categorical(column)) continue;
    digest = digest.child(column);
    if (schema.categories.empty()) continue;
    std::visit(
        [&](const auto& values) {
          for (const auto& value : values) add_text(join_text(value));
        },
        schema.categories[column].values);
  }
  const int64_t mine = digest.bits();
  if (group.max_of(mine) != group.min_of(mine)) {
    throw InputError("the ranks' data differ in their columns or categories");
  }
}

class BinChooser {
 public:
  BinChooser(const Context& context, const RowSource& source, const float* weights, int32_t max_bin)
      : context_(context),
        source_(source),
        weights_(weights),
        max_bin_(max_bin),
        share_(context.group, source.rows, source.runs),
        rows_(static_cast<double>(share_.global_rows())) {
    plan_.usual_size = static_cast<int64_t>(sample_size_for(max_bin));
    plan_.rows = cut_rows();
    plan_.rows.weighted = context.group.any(weights != nullptr);
    if (plan_.rows.weighted) measure_weights();
  }

  std::vector<ColumnBins> choose() {
    const int64_t draws = first_look_draws(max_bin_, rows_);
    plan_.columns.assign(source_.schema.columns, {draws});
    const double sampled_rows = rows_ * static_cast<double>(draws) / kAllDraws;
    std::vector<ColumnSummary> summaries = summarise(sampled_rows * values_per_row());
    std::vector<int64_t> draws_used(summaries.size(), draws);
    const double expected = draws < kAllDraws ? plan_second_look(summaries, draws) : 0;
    if (expected > 0) {
      std::vector<ColumnSummary> closer = summarise(expected);
      for (size_t column = 0; column < summaries.size(); ++column) {
        if (plan_.columns[column].draws_below == 0) continue;
        summaries[column] = std::move(closer[column]);
        draws_used[column] = plan_.columns[column].draws_below;
      }
    }
    std::vector<ColumnBins> bins(summaries.size());
    for (int32_t column = 0; column < source_.schema.columns; ++column) {
      const double looked_at = rows_ * static_cast<double>(draws_used[column]) / kAllDraws;
      bins[column].density = static_cast<double>(summaries[column].count) / greater(looked_at, 1.0);
      if (source_.schema.is_categorical(column)) {
        bins[column].categories = count_categories(column, summaries[column]);
      } else {
        bins[column].edges = std::move(summaries[column].edges);
      }
    }
    return bins;
  }

 private:
  void measure_weights() {
    if (context_.group.any(weights_ == nullptr && source_.rows > 0)) {
      throw InputError("some ranks have weights and others do not");
    }
    const double largest = largest_over_group(context_, WeightTerms{weights_, false}, source_.rows);
    if (largest > 0) plan_.rows.weight_scale = std::ldexp(1.0, 30 - std::ilogb(largest));
    rows_ = sum_over_group(context_, WeightTerms{weights_, true}, source_.rows);
  }

  double values_per_row() const {
    if (!source_.entries) return source_.schema.columns;
    return static_cast<double>(*source_.entries) / greater(static_cast<double>(source_.rows), 1.0);
  }

  // A sample that would not fit the budget is summarised in parts, of some columns each.
  std::vector<ColumnSummary> summarise(double expected_values) const {
    const std::optional<SamplePlan> early =
        source_.early_sample != nullptr && context_.group.size() == 1
            ? source_.early_sample->plan_like(plan_)
            : std::nullopt;
    auto sample = context_.backend.make_sample(early.value_or(plan_));
    int64_t parts = 1;
    if (const Budget* budget = Budget::current()) {
      const double bytes = expected_values * sample->bytes_per_value();
      parts += static_cast<int64_t>(bytes / static_cast<double>(budget->share(context_.memory())));
    }
    parts = lesser(context_.group.max_of(parts), std::ssize(plan_.wanted_columns()));
    const auto collect = [&](const auto& add) {
      if (early) {
        return source_.early_sample->read(
            weights_, [&](const Batch& batch, const float* weights) { add(batch, 0, weights); });
      }
      source_.read(context_.memory(), [&](const Batch& batch, int64_t first_row) {
        share_.for_each_run(first_row, first_row + batch.rows, [&](int64_t row, RowRun run) {
          add(batch.slice(row - first_row, run.rows), run.first_global_row,
              weights_ != nullptr ? weights_ + row : nullptr);
        });
      });
    };
    if (parts <= 1) {
      const bool alone = context_.group.size() == 1 && Budget::current() == nullptr;
      std::vector<ColumnSummary> whole;
      collect([&](const Batch& batch, int64_t first_row, const float* weights) {
        if (!alone || batch.rows < source_.rows) return sample->add(batch, first_row, weights);
        whole = sample->summarise_only(batch, weights, bins_allowed(max_bin_));
      });
      return whole.empty() ? summarise(*sample) : std::move(whole);
    }
    SpilledSample spilled(std::move(sample), plan_, parts);
    collect([&](const auto&... batch) { spilled.add(batch...); });
    std::vector<ColumnSummary> summaries(plan_.columns.size());
    for (int64_t part = 0; part < parts; ++part) {
      sample = context_.backend.make_sample(plan_);
      spilled.add_part_to(*sample, part);
      std::vector<ColumnSummary> found = summarise(*sample);
      for (int32_t column = 0; column < std::ssize(found); ++column) {
        if (spilled.part_of(column) == part) summaries[column] = std::move(found[column]);
      }
    }
    return summaries;
  }

  std::vector<ColumnSummary> summarise(ValueSample& sample) const {
    std::vector<ColumnSummary> summaries =
        summarise_over_group(context_.group, sample, bins_allowed(max_bin_));
    if (Budget::current() != nullptr) os::trim_heap();
    return summaries;
  }

  // Returns about how many values it will collect: 0 if no column needs one.
  double plan_second_look(const std::vector<ColumnSummary>& summaries, int64_t first_draws) {
    const double wanted = sample_size_for(max_bin_);
    double expected = 0;
    for (int32_t column = 0; column < source_.schema.columns; ++column) {
      const ColumnSummary& summary = summaries[column];
      const auto found = static_cast<double>(summary.count);
      const bool categorical = source_.schema.is_categorical(column);
      const bool scarce = found < wanted / 4;
      ColumnSampling& next = plan_.columns[column] = {};
      if (categorical ? source_.schema.dictionary_size(column) > 0
                      : !scarce && !summary.bin_per_value)
        continue;
      const double first_rate = static_cast<double>(first_draws) / kAllDraws;
      next.draws_below = scarce ? draws_for(first_rate * wanted / found) : first_draws;
      expected += greater(found, 0.1) * static_cast<double>(next.draws_below) /
                  static_cast<double>(first_draws);
      if (next.draws_below == kAllDraws || !(categorical || summary.bin_per_value)) continue;
      std::vector<float> known = summary.edges;
      if (categorical) known = {summary.edges.front(), summary.largest};
      next.extra =
          categorical ? ColumnSampling::Extra::kOutOfSpan : ColumnSampling::Extra::kUnlisted;
      next.first_known = std::ssize(plan_.known_values);
      next.known_count = static_cast<int32_t>(known.size());
      plan_.known_values.insert(plan_.known_values.end(), known.begin(), known.end());
    }
    return expected;
  }

  int32_t count_categories(int32_t column, const ColumnSummary& summary) const {
    const std::string name = source_.schema.describe(column);
    const int64_t known = source_.schema.dictionary_size(column);
    if (known > kMostCategories) {
      throw InputError(name, " has more than ", kMostCategories, " categories");
    }
    if (known > 0 || summary.count == 0) return static_cast<int32_t>(known);
    for (const float code : {summary.edges.front(), summary.largest}) {
      if (code < 0 || code >= kMostCategories) {
        throw InputError(name, " is categorical, so its values must be codes from 0 to ",
                         kMostCategories - 1, ", but it holds ", code);
      }
    }
    return static_cast<int32_t>(summary.largest) + 1;
  }

  Context context_;
  const RowSource& source_;
  const float* weights_;
  int32_t max_bin_;
  RowShare share_;
  double rows_;  // of all ranks, without those of weight 0
  SamplePlan plan_;
};

}  // namespace

EarlySample early_sample_for(int32_t max_bin, int threads) {
  return {cut_rows(),
          [=](int64_t rows) { return first_look_draws(max_bin, static_cast<double>(rows)); },
          threads};
}

std::shared_ptr<const Binning> choose_bins(const Context& context, const RowSource& source,
                                           const float* weights, int32_t max_bin) {
  if (max_bin < 2 || max_bin > kLargestMaxBin) {
    throw InputError("max_bin must be from 2 to ", kLargestMaxBin, ", not ", max_bin);
  }
  check_ranks_agree(context.group, source.schema);
  const auto bins_of = [&](const RowSource& rows) {
    return std::make_shared<Binning>(rows.schema, max_bin,
                                     BinChooser(context, rows, weights, max_bin).choose());
  };
  const std::vector<int32_t> occupied = occupied_columns(context.group, source);
  if (occupied.empty()) return bins_of(source);
  const std::shared_ptr<Binning> binning = bins_of(with_only_columns(source, occupied));
  binning->set_numbers(occupied, source.schema.columns);
  return binning;
}

}  // namespace hornbeam
