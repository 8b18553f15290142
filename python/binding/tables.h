#pragma once

#include <nanobind/nanobind.h>

namespace hornbeam {

void bind_tables(nanobind::module_& module);

}  // namespace hornbeam
