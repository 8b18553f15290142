#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "data/row_fields.h"
#include "devices/environment.h"
#include "matrix/query_collector.h"

namespace hornbeam {

// Borrowed dense tables under XGBoost's names: label, weight, base_margin, label_lower_bound,
// label_upper_bound, feature_weights, and group (each query's size) or qid (each row's query).
using FieldTables = std::map<std::string, const Table*>;

struct FloatField {
  Buffer<float> planes;
  int64_t rows = 0;
  int32_t columns = 0;
};

// A matrix's fields, each on the device that it came from, or under a Budget on the host.
class MatrixFields {
 public:
  explicit MatrixFields(int64_t rows = 0) : rows_(rows) {}

  int64_t rows() const { return rows_; }

  // Where the rows lie in the whole data, as for a RowShare. A query ends wherever they stop being
  // consecutive.
  const std::vector<RowRun>& runs() const { return runs_; }
  MatrixFields in_runs(std::vector<RowRun> runs) const;

  // As in RowFields.
  std::vector<int64_t> boundary_qids() const;

  // Whether on() presents the rows as a share of the whole data, and not as all of it.
  void set_among_ranks(bool among) { among_ranks_ = among; }

  // Collective, for ranks that hold the same rows. Copies the fields that only others were given,
  // but for feature weights. Throws an InputError on every rank if two were given different values.
  void copy_missing_from(Communicator& group);

  static std::vector<std::string> names_of_row_fields();

  // Empty if it is not set. Throws an InputError for a name that is not a float field's.
  FloatField floats(const std::string& name) const;
  const std::map<std::string, FloatField>& all_floats() const { return floats_; }

  // Both lie on the host.
  const Buffer<int64_t>& query_starts() const { return queries_.starts; }
  Buffer<int64_t> query_sizes() const;

  // Weights may be set before the queries that they belong to, so this is where a wrong number of
  // them is found.
  RowFields on(Memory& memory) const;

  // One weight per row, even where they were given per query; or none.
  Buffer<float> row_weights(Arrays& arrays) const;

  // The fields of these rows, without queries or their weights, and outside any budget.
  MatrixFields of_rows(std::span<const int64_t> rows) const;

 private:
  friend class FieldCollector;

  bool has_query_weights() const;
  std::vector<int64_t> run_starts() const;

  int64_t rows_;
  std::map<std::string, FloatField> floats_;
  QueryList queries_;
  std::vector<RowRun> runs_;
  bool among_ranks_ = false;
  std::set<std::string> copies_;  // the fields that came from another rank, perhaps with "queries"
};

// Copies fields that arrive in any number of consecutive parts.
class FieldCollector {
 public:
  explicit FieldCollector(int threads) : threads_(threads) {}

  // `rows` is how many rows the part belongs to.
  void add(const FieldTables& part, int64_t rows);

  // `fields` with those that were added in their place; one added with no values is removed.
  // Throws an InputError that names the field and the row of a value that is not allowed.
  MatrixFields replace_in(MatrixFields fields, int32_t feature_columns) const;

 private:
  int threads_;
  std::map<std::string, GrowingPlanes<float>> floats_;
  QueryCollector queries_;
};

}  // namespace hornbeam
