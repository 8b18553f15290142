#include "api/explain_call.h"

namespace hornbeam {

std::unique_ptr<ExplainKernels> explain_kernels_for(RowsToExplain rows, const Params& params,
                                                    const Environment& environment) {
  const auto* table = std::get_if<const Table*>(&rows);
  const Device home = table != nullptr ? device_of(**table) : Device();
  return make_explain_kernels(home.is_cuda() ? home : params.device,
                              params.nthread == 0 ? environment.threads : params.nthread);
}

HeldRows::HeldRows(RowsToExplain rows, Memory& memory) {
  if (const auto* table = std::get_if<const Table*>(&rows)) {
    rows_ = **table;
    return;
  }
  matrix_.emplace(*std::get<Matrix*>(rows));
  rows_ = matrix_->matrix.rows_for(*matrix_->content, memory);
}

MatchedRows HeldRows::matched_to(const KnownSchema& model, bool by_name) const {
  if (matrix_) {
    return match_rows(model, borrow(rows_), content()->schema, content()->match_rules(by_name));
  }
  const auto& table = std::get<Table>(rows_);
  return match_rows(model, &table, table.schema, {by_name, table.is_sparse()});
}

}  // namespace hornbeam
