#include "api/matrix_fields.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <unordered_set>

#include "compute/array_kernel.h"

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

void append_whole_numbers(const std::string& name, const Table& table, Backend& backend,
                          std::vector<int64_t>& numbers) {
  check_one_column(name, table);
  for (const Batch& batch : table.batches) {
    if (batch.rows == 0) continue;
    const Buffer<int64_t> read(backend.memory(), batch.rows);
    backend.arrays().run(ReadWholeNumbers{batch.columns.front(), read.data()}, batch.rows);
    for (const int64_t number : read.to_host()) {
      if (number == ReadWholeNumbers::kNotWhole) {
        throw InputError(name, " at row ", numbers.size(), " is not a whole number");
      }
      numbers.push_back(number);
    }
  }
}

std::vector<int64_t> starts_from_sizes(const std::vector<int64_t>& sizes, int64_t rows) {
  if (sizes.empty()) return {};
  std::vector<int64_t> starts{0};
  for (const int64_t size : sizes) {
    if (size < 0 || size > rows) {
      throw InputError("group ", starts.size() - 1, " has size ", size, ", but the data has ", rows,
                       " rows");
    }
    starts.push_back(starts.back() + size);
  }
  if (starts.back() != rows) {
    throw InputError("the group sizes add up to ", starts.back(), ", but the data has ", rows,
                     " rows");
  }
  return starts;
}

std::vector<int64_t> starts_from_ids(const std::vector<int64_t>& ids, int64_t rows) {
  if (ids.empty()) return {};
  check_length("qid", std::ssize(ids), rows, "rows");
  std::vector<int64_t> starts;
  std::unordered_set<int64_t> seen;
  for (int64_t row = 0; row < rows; ++row) {
    if (row > 0 && ids[row] == ids[row - 1]) continue;
    if (!seen.insert(ids[row]).second) {
      throw InputError("qid ", ids[row], " comes back at row ", row,
                       " after another query: the rows must be sorted by qid");
    }
    starts.push_back(row);
  }
  starts.push_back(rows);
  return starts;
}

FloatField joined(const std::string& name, const std::vector<FloatField>& parts) {
  if (parts.size() == 1) return parts.front();
  FloatField whole{.columns = parts.front().columns};
  for (const FloatField& part : parts) {
    if (part.columns != whole.columns) {
      throw InputError(name, " has ", whole.columns, " columns in one batch and ", part.columns,
                       " in another");
    }
    whole.rows += part.rows;
  }
  Memory& memory = parts.front().planes.memory();
  whole.planes = Buffer<float>(memory, whole.rows * whole.columns);
  float* next = whole.planes.data();
  for (const FloatField& part : parts) {
    const Buffer<float> planes = part.planes.on(memory);
    for (int32_t column = 0; column < whole.columns; ++column) {
      memory.copy(next + column * whole.rows, planes.data() + column * part.rows,
                  part.rows * sizeof(float));
    }
    next += part.rows;
  }
  return whole;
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

FloatField MatrixFields::floats(const std::string& name) const {
  const auto found = floats_.find(std::string(rule_for(name).name));
  return found == floats_.end() ? FloatField() : found->second;
}

bool MatrixFields::has_query_weights() const {
  const int64_t weights = floats("weight").rows;
  const int64_t queries = std::ssize(query_starts_) - 1;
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
                         .query_starts = Buffer<int64_t>::from_host(memory, query_starts_),
                         .query_weights = has_query_weights() ? weight.planes : Buffer<float>()};
  return fields.on(memory);
}

Buffer<float> MatrixFields::row_weights(Arrays& arrays) const {
  Buffer<float> given = floats("weight").planes.on(arrays.memory());
  if (!has_query_weights()) return given;
  const auto starts = Buffer<int64_t>::from_host(arrays.memory(), query_starts_);
  Buffer<float> spread(arrays.memory(), rows_);
  arrays.run(SpreadOverQueries{starts.data(), given.data(), spread.data()}, given.size());
  return spread;
}

MatrixFields MatrixFields::of_rows(std::span<const int64_t> rows) const {
  MatrixFields chosen(std::ssize(rows));
  for (const auto& [name, field] : floats_) {
    const Extent extent = rule_for(name).extent;
    if (extent == Extent::kColumns) {
      chosen.floats_[name] = field;
      continue;
    }
    if (rows.empty() || (extent == Extent::kRowsOrQueries && field.rows != rows_)) continue;
    const std::vector<float> all = field.planes.to_host();
    std::vector<float> planes;
    for (int32_t column = 0; column < field.columns; ++column) {
      for (const int64_t row : rows) planes.push_back(all[column * field.rows + row]);
    }
    chosen.floats_[name] = {Buffer<float>::from_host(field.planes.memory(), planes), chosen.rows_,
                            field.columns};
  }
  return chosen;
}

void FieldCollector::add(const FieldTables& part, int64_t rows) {
  for (const auto& [name, table] : part) {
    const std::unique_ptr<Backend> backend = make_backend(device_of(*table), threads_);
    if (name == "group" || name == "qid") {
      auto& numbers = name == "group" ? query_sizes_ : query_ids_;
      if (!numbers) numbers.emplace();
      append_whole_numbers(name, *table, *backend, *numbers);
      continue;
    }
    const FieldRule& rule = rule_for(name);
    std::vector<FloatField>& parts = floats_[name];
    if (table->rows() == 0 || table->schema.columns == 0) continue;
    if (rule.extent != Extent::kRowsByOutputs) check_one_column(name, *table);
    if (is_per_row(rule)) check_length(name, table->rows(), rows, "rows");
    if (rule.extent == Extent::kColumns) parts.clear();
    parts.push_back({planes_for(*backend, *table), table->rows(), table->schema.columns});
  }
}

MatrixFields FieldCollector::replace_in(MatrixFields fields, int32_t feature_columns) const {
  for (const auto& [name, parts] : floats_) {
    fields.floats_.erase(name);
    if (parts.empty()) continue;
    const FieldRule& rule = rule_for(name);
    const FloatField field = joined(name, parts);
    if (is_per_row(rule)) check_length(name, field.rows, fields.rows_, "rows");
    if (rule.extent == Extent::kColumns) check_length(name, field.rows, feature_columns, "columns");
    check_values(rule, field, threads_);
    fields.floats_[name] = field;
  }
  if (query_sizes_ && query_ids_) throw InputError("give either group or qid, not both");
  if (query_sizes_) fields.query_starts_ = starts_from_sizes(*query_sizes_, fields.rows_);
  if (query_ids_) fields.query_starts_ = starts_from_ids(*query_ids_, fields.rows_);
  return fields;
}

}  // namespace hornbeam
