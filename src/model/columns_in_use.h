#pragma once

#include <vector>

#include "model/model.h"

namespace hornbeam {

// The columns that the model's trees read, ascending.
std::vector<int32_t> columns_in_use(const Model& model);

// The model's schema, for matching data to it. A column that no tree reads may be of either kind,
// as one that was empty in training often is.
Schema schema_in_use(const Model& model);

}  // namespace hornbeam
