#include "matrix/matrix_fields.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "compute/array_kernel.h"
#include "matrix/paging.h"

namespace hornbeam {
namespace {

enum class Extent : uint8_t { kRows, kRowsByOutputs, kRowsOrQueries, kColumns };

struct FieldRule {
  std::string_view name;
  Extent extent;
  ValueRange range;
  std::string_view requirement;
};

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr ValueRange kFinite{-kLargestFloat, kLargestFloat};
constexpr ValueRange kWeights{0, kLargestFloat};
constexpr ValueRange kAnyNumber{-kInfinity, kInfinity};

constexpr std::array<FieldRule, 6> kRules{{
    {"label", Extent::kRowsByOutputs, kFinite, "finite as a float32"},
    {"base_margin", Extent::kRowsByOutputs, kFinite, "finite as a float32"},
    {"weight", Extent::kRowsOrQueries, kWeights, "finite and not negative"},
    {"feature_weights", Extent::kColumns, kWeights, "finite and not negative"},
    {"label_lower_bound", Extent::kRows, kAnyNumber, "a number"},
    {"label_upper_bound", Extent::kRows, kAnyNumber, "a number"},
}};

const FieldRule& rule_for(const std::string& name) {
  const auto* rule = std::ranges::find(kRules, name, &FieldRule::name);
  if (rule == kRules.end()) throw InputError("there is no float field named '", name, "'");
  return *rule;
}

bool is_per_row(const FieldRule& rule) {
  return rule.extent == Extent::kRows || rule.extent == Extent::kRowsByOutputs;
}

void check_length(const std::string& name, int64_t length, int64_t needed, const char* unit) {
  if (length != needed) {
    throw InputError(name, " has length ", length, ", but the data has ", needed, " ", unit);
  }
}

void check_one_column(const std::string& name, const Table& table) {
  if (table.rows() > 0 && table.schema.columns != 1) {
    throw InputError(name, " must have one column, not ", table.schema.columns);
  }
}

void check_values(const FieldRule& rule, const FloatField& field, int threads) {
  const Buffer<float>& planes = field.planes;
  const int64_t position = make_backend(planes.memory().device(), threads)
                               ->arrays()
                               .find_outside(planes.data(), planes.size(), rule.range);
  if (position < 0) return;
  const float value = planes.to_host(position, 1).front();
  throw InputError(std::string(rule.name), " is ", is_missing(value) ? "NaN" : join_text(value),
                   rule.extent == Extent::kColumns ? " for column " : " at row ",
                   position % field.rows,
                   field.columns > 1 ? join_text(", column ", position / field.rows) : "",
                   ", but must be ", rule.requirement);
}

}  // namespace

std::vector<std::string> MatrixFields::names_of_row_fields() {
  std::vector<std::string> names;
  for (const FieldRule& rule : kRules) {
    if (rule.extent != Extent::kColumns) names.emplace_back(rule.name);
  }
  return names;
}

FloatField MatrixFields::floats(const std::string& name) const {
  const auto found = floats_.find(std::string(rule_for(name).name));
  return found == floats_.end() ? FloatField() : found->second;
}

MatrixFields MatrixFields::in_runs(std::vector<RowRun> runs) const {
  MatrixFields placed = *this;
  placed.runs_ = std::move(runs);
  placed.queries_ = queries_.cut_at(placed.run_starts());
  return placed;
}

// The first row of each of RowShare::runs(). Runs that do not suit the rows are left to it.
std::vector<int64_t> MatrixFields::run_starts() const {
  std::vector<int64_t> starts(rows_ > 0 ? 1 : 0);
  int64_t row = 0;
  int64_t next_global_row = 0;
  for (const RowRun& run : runs_) {
    if (run.rows <= 0 || row >= rows_) continue;
    if (row > 0 && run.first_global_row != next_global_row) starts.push_back(row);
    row += run.rows;
    next_global_row = run.first_global_row + run.rows;
  }
  return starts;
}

std::vector<int64_t> MatrixFields::boundary_qids() const {
  if (queries_.ids.empty()) return {};
  const std::vector<int64_t> starts = run_starts();
  std::vector<int64_t> qids;
  for (size_t run = 0; run < starts.size(); ++run) {
    const int64_t end = run + 1 < starts.size() ? starts[run + 1] : rows_;
    qids.insert(qids.end(), {queries_.id_of_row(starts[run]), queries_.id_of_row(end - 1)});
  }
  return qids;
}

Buffer<int64_t> MatrixFields::query_sizes() const {
  Buffer<int64_t> sizes(host_memory(), greater<int64_t>(queries_.starts.size() - 1, 0));
  const int64_t* starts = queries_.starts.data();
  in_steps(sizes.size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) sizes.data()[i] = starts[i + 1] - starts[i];
  });
  return sizes;
}

bool MatrixFields::has_query_weights() const {
  const int64_t weights = floats("weight").rows;
  const int64_t queries = queries_.starts.size() - 1;
  if (weights == queries) return true;
  if (weights == 0 || weights == rows_) return false;
  throw InputError("weight has length ", weights, ", but the data has ", rows_, " rows",
                   queries > 0 ? join_text(" in ", queries, " queries") : "");
}

RowFields MatrixFields::on(Memory& memory) const {
  const FloatField label = floats("label");
  const FloatField weight = floats("weight");
  const FloatField base_margin = floats("base_margin");
  const RowFields fields{.rows = rows_,
                         .label_columns = label.columns,
                         .labels = label.planes,
                         .weights = weight.rows == rows_ ? weight.planes : Buffer<float>(),
                         .base_margin_columns = base_margin.columns,
                         .base_margins = base_margin.planes,
                         .label_lower_bounds = floats("label_lower_bound").planes,
                         .label_upper_bounds = floats("label_upper_bound").planes,
                         .query_starts = queries_.starts,
                         .query_weights = has_query_weights() ? weight.planes : Buffer<float>(),
                         .runs = among_ranks_ ? runs_ : std::vector<RowRun>(),
                         .boundary_qids = among_ranks_ ? boundary_qids() : std::vector<int64_t>(),
                         .identity = among_ranks_ ? std::make_shared<char>() : nullptr};
  return fields.on(memory);
}

Buffer<float> MatrixFields::row_weights(Arrays& arrays) const {
  Buffer<float> given = floats("weight").planes.on(arrays.memory());
  if (!has_query_weights()) return given;
  const Buffer<int64_t> starts = queries_.starts.on(arrays.memory());
  Buffer<float> spread(arrays.memory(), rows_);
  arrays.run(SpreadOverQueries{starts.data(), given.data(), spread.data()}, given.size());
  return spread;
}

MatrixFields MatrixFields::of_rows(std::span<const int64_t> rows) const {
  MatrixFields chosen(std::ssize(rows));
  for (const auto& [name, field] : floats_) {
    const Extent extent = rule_for(name).extent;
    if (extent == Extent::kColumns) {
      chosen.floats_[name] = {outside_budget(field.planes, field.planes.memory()), field.rows, 1};
      continue;
    }
    if (rows.empty() || (extent == Extent::kRowsOrQueries && field.rows != rows_)) continue;
    const Buffer<float> all = field.planes.on(host_memory());
    const Buffer<float> planes =
        uncounted([&] { return Buffer<float>(host_memory(), chosen.rows_ * field.columns); });
    in_steps(planes.size(), [&, all_rows = field.rows](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end;) {
        const float* plane = all.data() + i / chosen.rows_ * all_rows;
        for (int64_t at = i % chosen.rows_; at < chosen.rows_ && i < end; ++at)
          planes.data()[i++] = plane[rows[at]];
      }
    });
    const BudgetScope no_budget(nullptr);
    chosen.floats_[name] = {planes.on(field.planes.memory()), chosen.rows_, field.columns};
  }
  return chosen;
}

void FieldCollector::add(const FieldTables& part, int64_t rows) {
  for (const auto& [name, table] : part) {
    const std::unique_ptr<Backend> backend = make_backend(device_of(*table), threads_);
    if (name == "group" || name == "qid") {
      check_one_column(name, *table);
      queries_.add(name, *table, *backend);
      continue;
    }
    const FieldRule& rule = rule_for(name);
    GrowingPlanes<float>& values = floats_[name];
    if (table->rows() == 0 || table->schema.columns == 0) continue;
    if (rule.extent != Extent::kRowsByOutputs) check_one_column(name, *table);
    if (is_per_row(rule)) check_length(name, table->rows(), rows, "rows");
    if (rule.extent == Extent::kColumns) values = {};
    const int32_t columns = table->schema.columns;
    if (values.rows() > 0 && columns != values.columns()) {
      throw InputError(name, " has ", values.columns(), " columns in one batch and ", columns,
                       " in another");
    }
    const Buffer<float> planes = planes_for(*backend, *table);
    values.append(Budget::current() == nullptr ? planes : planes.on(host_memory()), columns);
  }
}

MatrixFields FieldCollector::replace_in(MatrixFields fields, int32_t feature_columns) const {
  for (const auto& [name, values] : floats_) {
    fields.floats_.erase(name);
    fields.copies_.erase(name);
    if (values.rows() == 0) continue;
    const FieldRule& rule = rule_for(name);
    const FloatField field{values.planes(), values.rows(), values.columns()};
    if (is_per_row(rule)) check_length(name, field.rows, fields.rows_, "rows");
    if (rule.extent == Extent::kColumns) check_length(name, field.rows, feature_columns, "columns");
    check_values(rule, field, threads_);
    fields.floats_[name] = field;
  }
  if (const auto queries = queries_.queries(fields.rows_, threads_)) {
    fields.queries_ = queries->cut_at(fields.run_starts());
    fields.copies_.erase("queries");
  }
  return fields;
}

}  // namespace hornbeam
