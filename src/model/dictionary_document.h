#pragma once

#include "model/document.h"
#include "model/schema.h"

// The `cats` member of a model file, which holds the values of the categories.
namespace hornbeam {

// Fills in `schema.categories`. XGBoost before 3.4 damaged text outside ASCII, so a column with
// such text gets a warning and no dictionary unless the file `stores_unicode`.
void read_dictionaries(const Document& cats, bool stores_unicode, Schema& schema);

Document dictionaries_document(const Schema& schema);

}  // namespace hornbeam
