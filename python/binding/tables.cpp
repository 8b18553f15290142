#include "tables.h"

#include "data/table.h"

namespace hornbeam {

void bind_tables(nanobind::module_& module) { nanobind::class_<Table>(module, "Table"); }

}  // namespace hornbeam
