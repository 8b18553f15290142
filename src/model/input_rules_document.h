#pragma once

#include "model/document.h"
#include "model/model.h"

// A model's InputRules in its file.
namespace hornbeam {

// The marker, the reading of absent entries and the rounded columns are attributes, which XGBoost
// carries along.
void write_input_attributes(const InputRules& rules, Document& attributes);

// Moves them from the model's attributes to its rules.
void take_input_attributes(Model& model);

// Ranked columns need our own layout.
Document::List ranked_column_documents(const std::vector<RankedColumn>& ranked);
std::vector<RankedColumn> read_ranked_columns(const Document::List& documents,
                                              const Schema& schema);

}  // namespace hornbeam
