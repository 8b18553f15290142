#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/model.h"

namespace hornbeam {

// One text per tree, as XGBoost's `get_dump` gives. `format` is "text", "json", "dot", or "dot:"
// and the JSON options that XGBoost's `to_graphviz` passes. `shown` is from shown_schema.
std::vector<std::string> dump_trees(const Model& model, const Schema& shown,
                                    std::string_view format, bool with_stats);

}  // namespace hornbeam
