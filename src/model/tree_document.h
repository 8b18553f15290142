#pragma once

#include "model/document.h"
#include "model/model.h"

// One tree of a model file.
namespace hornbeam {

// Nodes that the root does not reach become leaves. Throws an InputError unless the rest form a
// tree that reads only the first `columns` columns.
Tree read_tree(const Document& document, int32_t columns);

Document tree_document(const Tree& tree, int32_t index, const Schema& schema);

}  // namespace hornbeam
