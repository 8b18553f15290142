#pragma once

#include "fit/labels.h"
#include "matrix/matrix.h"
#include "predict/input_reader.h"

namespace hornbeam {

// Borrowed views of the user's values, at their full precision. The table is not in a file.
struct GivenRows {
  const Table* features;
  FieldTables fields;
};

// A float32 copy on the host of the rows that count, as the trees read them.
struct PreparedRows {
  // Leaves out rows of weight 0. Throws an InputError for labels that the objective cannot take.
  PreparedRows(const GivenRows& given, const InputReader& inputs, const Params& params,
               const Environment& environment);

  // Keeps one of each set of duplicates, with the weight of them all. Duplicates then cannot lie on
  // both sides of a hold-out, nor see each other's labels in target statistics.
  void merge_duplicates(const Environment& environment);

  // The rows that are duplicates of some row of `others`, which has the same targets, ascending.
  std::vector<int64_t> duplicates_of(const PreparedRows& others) const;

  MatrixContent content;  // its fields are not kept current
  Labels labels;
  std::vector<int64_t> given_rows;  // the number of each in the user's data

 private:
  void keep(std::span<const int64_t> rows, const Environment& environment);
};

}  // namespace hornbeam
