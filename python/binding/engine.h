#pragma once

#include <nanobind/nanobind.h>

namespace hornbeam {

void bind_model_info(nanobind::module_& module);
void bind_environment(nanobind::module_& module);
void bind_matrix(nanobind::module_& module);
void bind_booster(nanobind::module_& module);
void bind_single_rows(nanobind::module_& module);
void bind_fit(nanobind::module_& module);
void bind_explanations(nanobind::module_& module);
void bind_tuning(nanobind::module_& module);

}  // namespace hornbeam
