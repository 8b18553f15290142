#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "params/settings.h"

// A Setting is a pair of strings in Python.
template <>
struct nanobind::detail::type_caster<hornbeam::Setting> {
  NB_TYPE_CASTER(hornbeam::Setting, const_name("tuple[str, str]"))

  bool from_python(handle pair, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    std::pair<std::string, std::string> texts;
    if (!try_cast(pair, texts)) return false;
    value = {std::move(texts.first), std::move(texts.second)};
    return true;
  }
};
