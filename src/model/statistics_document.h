#pragma once

#include "model/document.h"
#include "model/model.h"

// The tables of statistics in a model file.
namespace hornbeam {

// Throws an InputError unless each is a sound table on the schema's columns.
std::vector<Derivation> read_statistic_tables(const Document::List& documents,
                                              const Schema& schema);

Document::List statistic_documents(const std::vector<Derivation>& derivations);

}  // namespace hornbeam
