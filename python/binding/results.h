#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>
#include <vector>

#include "booster/scorer.h"

// The engine's results as Python objects. All need the GIL.
namespace hornbeam {

template <class T>
using Vector =
    nanobind::ndarray<const T, nanobind::ndim<1>, nanobind::c_contig, nanobind::device::cpu>;

template <class T>
std::span<const T> span_of(const Vector<T>& values) {
  return {values.data(), values.size()};
}

template <class T>
nanobind::object to_numpy(std::vector<T> values) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const nanobind::capsule owner(
      owned.get(), [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  std::vector<T>& kept = *owned.release();
  return nanobind::ndarray<nanobind::numpy, T>(kept.data(), {kept.size()}, owner).cast();
}

// A NumPy array, or a CuPy array if the values lie on a GPU.
nanobind::object to_array(Prediction prediction);

// For each column None, a list of strings or a NumPy array of integers. Empty if none has any.
nanobind::list categories_of(const Schema& schema);

// Gives a class the properties that describe its columns. `owner_of(self)` points to something that
// has their `schema`.
template <class Class, class OwnerOf>
nanobind::class_<Class> with_schema(nanobind::class_<Class> bound, OwnerOf owner_of) {
  return bound
      .def_prop_ro("columns", [=](const Class& self) { return owner_of(self)->schema.columns; })
      .def_prop_ro("feature_names", [=](const Class& self) { return owner_of(self)->schema.names; })
      .def_prop_ro("feature_types", [=](const Class& self) { return owner_of(self)->schema.types; })
      .def_prop_ro("categories",
                   [=](const Class& self) { return categories_of(owner_of(self)->schema); });
}

}  // namespace hornbeam
