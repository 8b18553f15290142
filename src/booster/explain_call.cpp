#include "booster/explain_call.h"

#include "matrix/matrix_rules.h"

namespace hornbeam {

std::unique_ptr<ExplainKernels> explain_kernels_for(RowsToExplain rows, const Params& params,
                                                    const Environment& environment) {
  return make_explain_kernels(device_for_rows_in(home_of(rows), params.device),
                              params.nthread == 0 ? environment.threads : params.nthread);
}

HeldRows::HeldRows(RowsToExplain rows, Memory& memory, const InputReader& inputs, bool by_name) {
  if (const auto* table = std::get_if<const Table*>(&rows)) {
    rows_ = **table;
    schema_ = (*table)->schema;
    rules_ = {by_name, (*table)->is_sparse()};
  } else {
    matrix_.emplace(*std::get<Matrix*>(rows));
    check_matrix_follows(inputs.rules(), inputs.columns(), *content());
    rows_ = matrix_->matrix.rows_for(*matrix_->content, memory);
    schema_ = content()->schema;
    rules_ = content()->match_rules(by_name);
  }
  Table* table = std::get_if<Table>(&rows_);
  if (table == nullptr || inputs.rules().empty()) return;
  *table = inputs.read({schema_, table->batches}, by_name);
  schema_ = table->schema;
}

MatchedRows HeldRows::matched_to(const KnownSchema& model) const {
  return match_rows(model, borrow(rows_), schema_, rules_);
}

}  // namespace hornbeam
