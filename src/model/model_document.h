#pragma once

#include <optional>

#include "model/document.h"
#include "model/model.h"

// A model as the document that its file holds.
namespace hornbeam {

// A model that is not portable has a layout of our own, whose version is under this key. Every
// release must read every version up to its own. Version 2 adds ranked columns, and
// version 3 calendar parts, word features, sums and ratios, and times that keep their hour.
constexpr const char* kOwnFormatKey = "hornbeam_format";
constexpr int32_t kOwnFormat = 3;

// Takes our own layout, and those of XGBoost 1.0 to 3.5.
Model model_from_document(const Document& document, int threads,
                          std::optional<std::string_view> trees_apart = std::nullopt);

// In XGBoost's layout, if the model is portable. With `trees_apart`, the trees go there instead, as
// in model/tree_bytes.h.
Document model_document(const Model& model, CategoryEncoding encoding = CategoryEncoding::kSigned,
                        std::string* trees_apart = nullptr);

// The parts that a saved configuration shares with a model file.
Document version_document();
Document objective_document(const Model& model);
Document model_param_document(const Model& model);

// The position biases that unbiased LambdaRank learns. `objective_params` may hold them as lists.
constexpr const char* kPositionBiasKeys[] = {"ti+", "tj-"};

// One tree. Nodes that the root does not reach become leaves. Throws an InputError unless the rest
// form a tree that reads only the first `columns` columns.
Tree read_tree(const Document& document, int32_t columns);
Document tree_document(const Tree& tree, int32_t index, const Schema& schema);

// The `cats` member holds the values of the categories, which this puts in `schema.categories`.
// XGBoost before 3.4 damaged text outside ASCII, so a column with such text gets a warning and no
// dictionary unless the file `stores_unicode`.
void read_dictionaries(const Document& cats, bool stores_unicode, Schema& schema);
Document dictionaries_document(const Schema& schema,
                               CategoryEncoding encoding = CategoryEncoding::kSigned);

// The missing marker, the reading of absent entries and the rounded columns are attributes, which
// XGBoost carries along.
void write_input_attributes(const InputRules& rules, Document& attributes);

// Moves them from the model's attributes to its rules.
void take_input_attributes(Model& model);

// Ranked columns need our own layout.
Document::List ranked_column_documents(const std::vector<RankedColumn>& ranked);
std::vector<RankedColumn> read_ranked_columns(const Document::List& documents,
                                              const Schema& schema);

// So do derived columns. Throws an InputError unless each is sound on the schema's columns.
std::vector<Derivation> read_derivations(const Document::List& documents, const Schema& schema);
Document::List derivation_documents(const std::vector<Derivation>& derivations);

Derivation read_statistic_table(const Document& document, const Schema& schema);
Document statistic_document(const StatisticTable& table, std::span<const int32_t> sources);

}  // namespace hornbeam
