#pragma once

#include <functional>
#include <span>

#include "compute/explain/kernels.h"
#include "model/known_schema.h"
#include "predict/derived_columns.h"
#include "predict/predictor.h"

namespace hornbeam {

// Rows, and how a model's columns appear in them.
struct MatchedRows {
  Rows rows;
  SchemaMatch match;
  const Schema* given = nullptr;
  std::shared_ptr<const Table> coded{};  // what `rows` points to, if values had to become codes

  int64_t count() const;
};

// Borrows the rows and their schema, `given`. The match has no columns left to be read by value.
// Throws as match_schema and KnownSchema::code_of do, and for binned rows with such columns.
MatchedRows match_rows(const KnownSchema& known, Rows rows, const Schema& given, MatchRules rules);

// Reads some of a model's columns into tiles on the kernels' device, a run of rows at a time.
class RowReader {
 public:
  // `columns` are numbered as the trees do. Derived ones other than `words` are left missing.
  RowReader(ExplainKernels& kernels, const MatchedRows& rows, std::span<const int32_t> columns,
            const WordColumns* words = nullptr);

  // Reads the columns in use, and computes the derived ones. Throws as require_raw_rows does.
  RowReader(ExplainKernels& kernels, const MatchedRows& rows, const DerivedColumns& derived);

  // How many rows to work on at once, if each takes this much memory. Whole tiles, if one fits.
  int64_t run_length(int64_t row_bytes) const;

  // Fills `tiles` with each run of up to `length` rows in turn, and calls use(first row, rows).
  void for_each_run(Tiled<float> tiles, int64_t length,
                    const std::function<void(int64_t, int64_t)>& use) const;

 private:
  ExplainKernels& kernels_;
  const DerivedColumns* derived_ = nullptr;
  Rows rows_;
  int64_t count_;
  std::vector<int32_t> positions_;  // of the columns that the data has, ascending
  Buffer<WantedColumn> wanted_;
  Buffer<int32_t> known_codes_;
  Buffer<int32_t> index_of_;
};

// Throws an InputError if the rows are binned and some derived column is in use.
void require_raw_rows(Rows rows, const ColumnsInUse& in_use);

}  // namespace hornbeam
