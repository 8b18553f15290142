#pragma once

#include "fit/labels.h"
#include "matrix/matrix.h"
#include "predict/input_reader.h"
#include "tuning/fit_options.h"

namespace hornbeam {

// Borrowed views of the user's values, at their full precision. The table is not in a file. The
// fields are those of Labels::from, but the rows of a query may come in any order. For survival:aft
// the label may stand for the bounds: as two columns, or as one that is negative where censored.
struct GivenRows {
  const Table* features;
  FieldTables fields;
};

// A float32 copy on the host of the rows that count, as the trees read them.
struct PreparedRows {
  // Leaves out rows of weight 0, and brings each query's rows together. Throws an InputError for
  // labels that the objective cannot take. With `known`, the rows take its columns and codes.
  PreparedRows(const GivenRows& given, const InputReader& inputs, const Params& params,
               Scaling scaling, const Schema* known, const Environment& environment);

  // Each of these has the categories of all its rows. The first has no `places`.
  PreparedRows of_rows(std::span<const int64_t> rows, const Environment& environment) const;
  PreparedRows followed_by(const PreparedRows& more, const Environment& environment) const;

  // Keeps one of each set of duplicates, with the weight of them all. Duplicates then cannot lie on
  // both sides of a hold-out, nor see each other's labels in target statistics. Rows of
  // different groups or times are no duplicates.
  void merge_duplicates(const Environment& environment);

  // The rows that are duplicates of some row of `others`, which has the same targets, ascending.
  std::vector<int64_t> duplicates_of(const PreparedRows& others) const;

  // Takes folds from the user's rows to these.
  std::vector<Fold> translated(std::span<const Fold> folds) const;

  MatrixContent content;  // its fields are not kept current
  Labels labels;
  std::vector<int64_t> given_rows;  // the number of each in the user's data
  std::vector<int64_t> places;      // of each of the user's rows among these; -1 if it is left out

 private:
  PreparedRows() = default;

  void keep(std::span<const int64_t> rows, const Environment& environment);
};

}  // namespace hornbeam
