#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "ingest/conform.h"
#include "ingest/copy.h"
#include "matrix/batch_source.h"
#include "matrix/paging.h"
#include "predict/predictor.h"

namespace hornbeam {

// Where one rank's columns lie in data that is split by column.
struct ColumnShare {
  Schema whole;  // of all ranks' columns, in rank order
  int32_t first_column = 0;
  std::vector<float> feature_weights{};  // of the whole
};

// A matrix at one moment. Every change makes a new one, so boosters key their caches by it.
struct MatrixContent {
  Schema schema;  // may have other names and types than the rows came with
  bool sparse = false;
  StoredRows rows;
  MatrixFields fields;
  Paging paging;  // every call that works on the matrix runs in the scope of its budget
  std::weak_ptr<Communicator> agreed_with{};  // see Matrix::agree_with_ranks
  // Whether, in a group, it holds all rows of some columns. `share` is then set by agreeing.
  bool by_column = false;
  std::shared_ptr<const ColumnShare> share{};

  // The columns that a model sees.
  const Schema& whole_schema() const { return share ? share->whole : schema; }
  bool has_raw_values() const { return std::holds_alternative<Table>(rows); }
  // The raw values, under the current schema.
  Table table() const { return {schema, std::get<Table>(rows).batches}; }
  // A narrower share of columns would renumber those of later ranks.
  MatchRules match_rules(bool by_name = true) const { return {by_name, sparse && !by_column}; }
};

// Rows to train on or predict for: XGBoost's DMatrix and its subclasses. Threads may share one.
class Matrix {
 public:
  // Copies the values as float32 on the device where they lie.
  static std::unique_ptr<Matrix> copy_of(const Table& table, const FieldTables& fields,
                                         const Environment& environment);

  // Copies the values as float32 to a cache on the disk.
  static std::unique_ptr<Matrix> paged_copy_of(const BatchSource& source,
                                               const MemoryLimits& limits,
                                               const Environment& environment);

  // Bins the values on the device where they lie and keeps only the bins: the reference's, if there
  // is one. With `limits` they go to a cache on the disk. Collective.
  static std::unique_ptr<Matrix> binned_from(const BatchSource& source,
                                             std::optional<int32_t> max_bin, Matrix* reference,
                                             const std::optional<MemoryLimits>& limits,
                                             const Environment& environment);

  // The same for this matrix's rows. If they are binned already, it must have been in that way.
  std::unique_ptr<Matrix> binned(std::optional<int32_t> max_bin, Matrix* reference,
                                 const Environment& environment) const;

  explicit Matrix(MatrixContent content);

  std::shared_ptr<const MatrixContent> content() const;

  // Each does all of its change, or none.
  void set_fields(const FieldTables& fields, const Environment& environment);
  void set_feature_names(std::vector<std::string> names);
  void set_feature_types(std::vector<std::string> types);

  // For a matrix that was opened from a file; the others take the environment's `row_runs` and
  // `by_column` when made.
  void set_place_in_group(const Environment& environment);

  // Comes before training or evaluating. The first call in a group is collective, and settles the
  // columns of raw values as agree_on_columns does. Binned rows were settled when they were made.
  // For data that is split by column, every call is collective and comes before predicting too. It
  // does as join_columns if the matrix has changed on any rank.
  void agree_with_ranks(const Environment& environment);

  // These take the content that the caller is working with, and remember their last result.
  // The first is collective.
  BinnedMatrix binned_for(const MatrixContent& content, Backend& backend, int32_t max_bin,
                          const Environment& environment);
  StoredRows rows_for(const MatrixContent& content, Memory& memory);

  // Null for raw values that have not been trained on.
  std::shared_ptr<const Binning> binning() const;

 private:
  // Pages with all that they depend on. Holding the arrays keeps their addresses unique.
  struct Binned {
    BinnedMatrix pages;
    Buffer<float> weights;
    Buffer<int64_t> query_starts;
    Environment environment;
  };

  void change(const std::function<void(MatrixContent&)>& edit);
  std::shared_ptr<const Binned> last_binned() const;
  BinnedMatrix remember_in(Memory& memory, Binned binned);

  mutable std::mutex mutex_;  // guards the two pointers, and is never held for long
  std::shared_ptr<const MatrixContent> content_;
  std::shared_ptr<const Binned> binned_;
};

// That of a matrix in memory if `matrix` is null.
Paging paging_of(const Matrix* matrix);

// Throws an InputError if the matrix has lost what a model's input rules need to see.
void check_matrix_follows(const InputRules& rules, const Schema& model,
                          const MatrixContent& content);

// Gives one rank's content the columns, categories and feature weights that one process would have
// made of all ranks' rows, in the order of the whole data. Sparse rows may have fewer columns than
// others, and a rank without rows has no say. Values that the content holds follow the new schema;
// it is not binned. Collective, and data that cannot agree is an InputError on every rank.
void agree_on_columns(MatrixContent& content, const Environment& environment);

// For data that is split by column: sets the content's `share`, and gives it the labels and other
// fields that only other ranks were given. Collective. Rows that do not line up, as far as their
// number and their fields can tell, are an InputError on every rank. A rank with
// neither columns nor rows takes the others' number of rows.
void join_columns(MatrixContent& content, Communicator& group);

}  // namespace hornbeam
