#include "tuning/stored_sample.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/orders.h"
#include "matrix/matrix_export.h"
#include "train/rows/whole_queries.h"

namespace hornbeam {
namespace {

// The sample takes the same few megabytes under any memory limit, so that the limit does not change
// the model.
constexpr int64_t kSampleValues = 1 << 20;
constexpr int64_t kFewestSampleRows = 2000;
constexpr int64_t kMostSampleRows = 40'000;

// A row, or a query.
struct Unit {
  int64_t first_global_row;
  int64_t rows;
  double query_weight;  // negative if it has none
};

// Those of all ranks, in order. Each is drawn by the number of its first row in the whole data.
std::vector<Unit> draw_units(const Context& context, const RowFields& given, bool has_queries,
                             int64_t size, int64_t seed) {
  const RowFields fields = has_queries ? WholeQueries(context, given).fields() : given;
  const RowShare share(context.group, fields.rows, fields.runs);
  const RandomKey key(seed, Draw::kFolds);
  std::vector<Unit> mine;
  int64_t row = 0;
  int64_t unit = 0;
  share.for_each_run(0, fields.rows, [&](int64_t run_start, RowRun run) {
    for (; row < run_start + run.rows; ++unit) {
      const int64_t end = has_queries ? fields.query_starts.data()[unit + 1] : row + 1;
      const int64_t first = run.first_global_row + row - run_start;
      if (static_cast<int64_t>(key.child(first).all_bits() % share.global_rows()) < size) {
        const bool is_weighted = has_queries && !fields.query_weights.empty();
        mine.push_back({first, end - row, is_weighted ? fields.query_weights.data()[unit] : -1});
      }
      row = end;
    }
  });
  std::vector<Unit> all = context.group.gather<Unit>(mine);
  std::ranges::sort(all, {}, &Unit::first_global_row);
  return all;
}

// The rows of a sample that lie on several ranks.
class SpreadRows {
 public:
  SpreadRows(Communicator& group, const RowFields& fields, std::span<const Unit> units)
      : group_(group) {
    std::vector<int64_t> numbers;
    RowShare(group, fields.rows, fields.runs)
        .for_each_run(0, fields.rows, [&](int64_t run_start, RowRun run) {
          const int64_t run_end = run.first_global_row + run.rows;
          for (const Unit& unit : units) {
            const int64_t end = lesser(unit.first_global_row + unit.rows, run_end);
            for (int64_t at = greater(unit.first_global_row, run.first_global_row); at < end;
                 ++at) {
              mine_.push_back(run_start + at - run.first_global_row);
              numbers.push_back(at);
            }
          }
        });
    numbers = group.gather<int64_t>(numbers);
    order_ = numbers_below(std::ssize(numbers));
    std::ranges::sort(order_, {}, [&](int64_t at) { return numbers[at]; });
  }

  std::span<const int64_t> mine() const { return mine_; }
  int64_t count() const { return std::ssize(order_); }

  // These take this rank's rows, and give all in the order of the whole data.
  HostRows gather(const HostRows& own) const {
    std::vector<int64_t> lengths(mine_.size());
    for (size_t row = 0; row < lengths.size(); ++row)
      lengths[row] = own.row_starts[row + 1] - own.row_starts[row];
    lengths = group_.gather<int64_t>(lengths);
    std::vector<int64_t> starts(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), int64_t{0});
    const std::vector<int32_t> columns = group_.gather<int32_t>(own.columns);
    const std::vector<float> values = group_.gather<float>(own.values);
    HostRows all;
    for (const int64_t at : order_) {
      std::copy_n(columns.begin() + starts[at], lengths[at], back_inserter(all.columns));
      std::copy_n(values.begin() + starts[at], lengths[at], back_inserter(all.values));
      all.row_starts.push_back(std::ssize(all.values));
    }
    return all;
  }

  // Empty if no rank has the field.
  std::vector<double> gather(const FloatField& own, const std::string& name) const {
    const int64_t columns = group_.max_of(own.planes.empty() ? 0 : own.columns);
    if (group_.any(own.planes.size() != columns * std::ssize(mine_)))
      throw InputError("the workers' data differ in whether they have ", name,
                       ", or in its columns");
    const std::vector<float> planes = own.planes.to_host();
    std::vector<double> all;
    for (int64_t column = 0; column < columns; ++column) {
      const std::vector<float> plane =
          group_.gather<float>(std::span(planes).subspan(column * mine_.size(), mine_.size()));
      for (const int64_t at : order_) all.push_back(plane[at]);
    }
    return all;
  }

 private:
  Communicator& group_;
  std::vector<int64_t> mine_;
  std::vector<int64_t> order_;  // of the rows as they are gathered, rank after rank
};

}  // namespace

PreparedRows sample_of(const MatrixContent& content, int64_t all_rows, const FitCall& call) {
  Communicator& group = call.with_group().communicator();
  const bool is_sparse = group.any(content.sparse);
  const int64_t values_each =
      is_sparse ? group.sum_of(count_present_values(content)) / all_rows : content.schema.columns;
  const int64_t size =
      clamped(kSampleValues / greater<int64_t>(values_each, 1), kFewestSampleRows, kMostSampleRows);
  const bool has_queries = group.any(!content.fields.query_starts().empty());
  std::vector<Unit> units;
  std::optional<SpreadRows> rows;
  {
    const BudgetScope scope(content.paging.budget);
    const RowFields fields = content.fields.on(host_memory());
    if (group.any(has_queries && fields.rows > 0 && fields.queries() == 0))
      throw InputError("some workers have queries and others do not");
    const std::unique_ptr<Backend> backend = make_backend(Device(), call.environment.threads);
    // A few long queries may all be passed over at first.
    for (int64_t wanted = size; units.empty(); wanted *= 2)
      units = draw_units({*backend, group}, fields, has_queries, wanted, call.params.seed);
    rows.emplace(group, fields, units);
  }

  const std::shared_ptr<const MatrixContent> part =
      slice_rows(content, rows->mine(), call.environment)->content();
  const HostRows values = rows->gather(present_values(*part));
  const Table features{
      content.schema, {is_sparse ? values.view() : dense_batch_of(values, content.schema.columns)}};
  std::deque<std::vector<double>> planes;
  std::deque<Table> tables;
  GivenRows given{&features};
  const auto add_field = [&](const std::string& name, std::vector<double> all, int64_t length) {
    if (all.empty()) return;
    given.fields[name] =
        &tables.emplace_back(table_of_planes(planes.emplace_back(std::move(all)), length));
  };
  for (const std::string& name : MatrixFields::names_of_row_fields())
    add_field(name, rows->gather(part->fields.floats(name), name), rows->count());
  if (has_queries) {
    std::vector<double> sizes;
    std::vector<double> weights;
    for (const Unit& unit : units) {
      sizes.push_back(static_cast<double>(unit.rows));
      if (unit.query_weight >= 0) weights.resize(weights.size() + unit.rows, unit.query_weight);
    }
    add_field("group", std::move(sizes), std::ssize(units));
    add_field("weight", std::move(weights), rows->count());
  }
  return {given,           InputReader({}, features.schema), call.params, Scaling::kFixed, nullptr,
          call.environment};
}

}  // namespace hornbeam
