#pragma once

#include "data/table.h"
#include "model/known_schema.h"

// Brings raw rows to the columns and category codes of a known schema. Only columns that give
// categories as plain numbers are copied. Categories that the schema lacks become missing. Batches
// may lie on any device, or in a file: those are converted, and may throw, whenever they are
// loaded.
namespace hornbeam {

// The same batches, with known codes in the columns that the match reads by value.
std::vector<Batch> with_known_codes(std::vector<Batch> batches, const KnownSchema& known,
                                    const SchemaMatch& match);

// Batches of the schema `given`, in the known columns and codes.
std::vector<Batch> conformed_batches(std::vector<Batch> batches, const Schema& given,
                                     const KnownSchema& known, MatchRules rules);

Table conform(const Table& table, const Schema& known, MatchRules rules = {});

// The same for one row of an array on the host, which `across` runs along. A row of another width
// is left as it is.
std::vector<float> coded_row(const ColumnView& across, int64_t columns, const KnownSchema& known);

}  // namespace hornbeam
