#pragma once

#include <optional>

#include "booster/explain.h"
#include "predict/row_reader.h"

// What every kind of explanation begins with.
namespace hornbeam {

// Where the result belongs: with a table's values, and for a matrix on the host.
inline Memory& home_of(RowsToExplain rows) {
  const auto* table = std::get_if<const Table*>(&rows);
  return table != nullptr ? (*table)->memory() : host_memory();
}

// Those of the GPU where a table lies, or else of the parameters' device.
std::unique_ptr<ExplainKernels> explain_kernels_for(RowsToExplain rows, const Params& params,
                                                    const Environment& environment);

// Keeps rows readable from one device's memory, as a model's input rules give them. A matrix's
// budget is current while this lives.
class HeldRows {
 public:
  HeldRows(RowsToExplain rows, Memory& memory, const InputReader& inputs, bool by_name);

  MatchedRows matched_to(const KnownSchema& model) const;

  // Null for a table.
  const MatrixContent* content() const { return matrix_ ? matrix_->content.get() : nullptr; }

 private:
  std::optional<MatrixInUse> matrix_;
  StoredRows rows_;
  Schema schema_;
  MatchRules rules_;
};

}  // namespace hornbeam
