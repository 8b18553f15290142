#pragma once

#include <memory>

#include "comm/communicator.h"
#include "predict/row_reader.h"

namespace hornbeam {

// Sends rows through trees when each rank holds only some of their columns. The rows go down a
// level at a time, and the ranks exchange a bit for each row and tree.
class ColumnWalker {
 public:
  // This rank has `columns` columns of the whole data, from `first_column` on. The group is
  // borrowed.
  ColumnWalker(Communicator& group, std::unique_ptr<ExplainKernels> kernels, int32_t first_column,
               int32_t columns);

  // Collective. As run_pass, for one or more trees that read the whole data's columns and this
  // rank's `rows`. Every rank gets the result. Throws an InputError if the ranks' trees differ in
  // shape.
  void run(ForestPass pass, Rows rows) const;

 private:
  Communicator& group_;
  std::unique_ptr<ExplainKernels> kernels_;
  int32_t first_column_;
  int32_t columns_;
};

// match_schema for the `whole` schema of data that is split by column. It also throws if a column
// gives categories as plain numbers that would have to be looked up.
SchemaMatch match_whole_schema(const KnownSchema& known, const Schema& whole, MatchRules rules);

}  // namespace hornbeam
