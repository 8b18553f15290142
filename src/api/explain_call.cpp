#include "api/explain_call.h"

#include "backend/cpu/explain/explain_kernels.h"
#include "backend/cuda/explain_kernels.h"

namespace hornbeam {

std::unique_ptr<ExplainKernels> explain_kernels_for(RowsToExplain rows, const Params& params,
                                                    const Environment& environment) {
  const auto* table = std::get_if<const Table*>(&rows);
  const Device home = table != nullptr ? device_of(**table) : Device();
  const Device device = home.is_cuda() ? home : params.device;
  if (device.is_cuda()) return cuda::make_explain_kernels(device.cuda_ordinal);
  return cpu::make_explain_kernels(params.nthread == 0 ? environment.threads : params.nthread);
}

HeldRows::HeldRows(RowsToExplain rows, Memory& memory) {
  if (const auto* table = std::get_if<const Table*>(&rows)) {
    rows_ = **table;
    return;
  }
  matrix_.emplace(*std::get<Matrix*>(rows));
  rows_ = matrix_->matrix.rows_for(*matrix_->content, memory);
}

MatchedRows HeldRows::matched_to(const Schema& model, bool by_name) const {
  if (matrix_) {
    return {borrow(rows_), match_schema(model, content()->schema, content()->match_rules(by_name))};
  }
  const auto& table = std::get<Table>(rows_);
  return {&table, match_schema(model, table.schema, {by_name, table.is_sparse()})};
}

}  // namespace hornbeam
