#include "matrix/matrix.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>

#include "booster/model_columns.h"
#include "engine.h"
#include "matrix/matrix_export.h"
#include "matrix/matrix_file.h"
#include "native_call.h"
#include "results.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

// `batches(first_pass)` gives an iterator of (Table, dictionary of Tables). Borrows `batches`.
BatchSource source_of(nb::handle batches, bool may_change) {
  const auto read = [batches](bool first_pass, const BatchSource::Visit& visit) {
    const nb::gil_scoped_acquire gil;
    const nb::object pass = batches(first_pass);
    // A batch is let go before the next is asked for, so that only one is in memory.
    while (const nb::object batch = nb::steal(PyIter_Next(pass.ptr()))) {
      const auto& features = nb::cast<const Table&>(batch[0]);
      const auto fields = nb::cast<FieldTables>(batch[1]);
      const nb::gil_scoped_release release;
      visit(features, fields);
    }
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  };
  return {read, may_change};
}

std::unique_ptr<Matrix> binned_from(nb::handle batches, bool may_change,
                                    std::optional<int32_t> max_bin, Matrix* reference,
                                    const std::optional<MemoryLimits>& limits,
                                    const Environment& environment) {
  const NativeCall call;
  return Matrix::binned_from(source_of(batches, may_change), max_bin, reference, limits,
                             environment);
}

std::unique_ptr<Matrix> paged_copy_of(nb::handle batches, bool may_change,
                                      const MemoryLimits& limits, const Environment& environment) {
  const NativeCall call;
  return Matrix::paged_copy_of(source_of(batches, may_change), limits, environment);
}

std::unique_ptr<Matrix> open_share(const std::filesystem::path& path, const MemoryLimits& limits,
                                   const Matrix* reference, const Environment& environment) {
  std::unique_ptr<Matrix> matrix = open_matrix(path, limits, reference, environment);
  matrix->set_place_in_group(environment);
  return matrix;
}

void save(const Matrix& matrix, const std::filesystem::path& path, const Environment& environment) {
  save_matrix(*matrix.content(), path, environment);
}

template <class T>
nb::object field_array(const Matrix& matrix, const Buffer<T>& values) {
  return to_numpy(without_gil([&] {
    const BudgetScope scope(paging_of(&matrix).budget);
    return values.to_host();
  }));
}

// Returns the planes as one flat array, and how many there are.
nb::tuple floats_of(const Matrix& matrix, const std::string& name) {
  const FloatField field = matrix.content()->fields.floats(name);
  return nb::make_tuple(field_array(matrix, field.planes), field.columns);
}

std::vector<std::pair<int64_t, int64_t>> row_runs_of(const Matrix& matrix) {
  const std::shared_ptr<const MatrixContent> content = matrix.content();
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const RowRun& run : content->fields.runs())
    runs.emplace_back(run.first_global_row, run.rows);
  return runs;
}

nb::tuple sparse_rows_of(const Matrix& matrix) {
  HostRows rows = without_gil([&] { return present_values(*matrix.content()); });
  return nb::make_tuple(to_numpy(std::move(rows.values)), to_numpy(std::move(rows.columns)),
                        to_numpy(std::move(rows.row_starts)));
}

nb::tuple cuts_of(const Matrix& matrix) {
  const std::shared_ptr<const Binning> binning = matrix.binning();
  if (!binning) throw InputError("a DMatrix has no quantile cuts until it has been trained on");
  QuantileCuts cuts = quantile_cuts(*binning);
  return nb::make_tuple(to_numpy(std::move(cuts.column_starts)), to_numpy(std::move(cuts.values)));
}

std::unique_ptr<Matrix> slice_of(const Matrix& matrix, const Vector<int64_t>& rows,
                                 const Environment& environment) {
  const NativeCall call;
  return slice_rows(*matrix.content(), span_of(rows), environment);
}

nb::object values_of(Booster& booster, RowsToExplain rows, bool by_name,
                     const Environment& environment) {
  return to_array(
      without_gil([&] { return values_for_model(booster, rows, by_name, environment); }));
}

}  // namespace

void bind_matrix(nb::module_& module) {
  const nb::call_guard<NativeCall> native;
  nb::class_<MemoryLimits>(module, "MemoryLimits")
      .def(nb::init<std::optional<int64_t>, std::optional<int64_t>, int64_t,
                    std::filesystem::path>(),
           "host_bytes"_a.none(), "device_bytes"_a.none(), "reserved_host_bytes"_a, "directory"_a);
  module.def("is_matrix_file", &is_matrix_file);
  module.def("values_for_model", &values_of);
  module.def("columns_with_dictionaries", &columns_with_dictionaries, native);
  module.def("category_texts", &category_texts, native);
  module.def("require_column_names", &require_column_names, native);
  with_schema(nb::class_<Matrix>(module, "Matrix"), std::mem_fn(&Matrix::content))
      .def_static("copy_of", &Matrix::copy_of, native)
      .def_static("paged_copy_of", &paged_copy_of)
      .def_static("binned_from", &binned_from, "batches"_a, "may_change"_a, "max_bin"_a.none(),
                  "reference"_a.none(), "limits"_a.none(), "environment"_a)
      .def_static("open", &open_share, "path"_a, "limits"_a, "reference"_a.none(), "environment"_a,
                  native)
      .def("row_runs", &row_runs_of)
      .def("boundary_qids",
           [](const Matrix& matrix) { return matrix.content()->fields.boundary_qids(); })
      .def("binned", &Matrix::binned, "max_bin"_a.none(), "reference"_a.none(), "environment"_a,
           native)
      .def("save", &save, native)
      .def_prop_ro("rows", [](const Matrix& self) { return self.content()->fields.rows(); })
      .def_prop_ro("by_column", [](const Matrix& self) { return self.content()->by_column; })
      .def("set_feature_names", &Matrix::set_feature_names)
      .def("set_feature_types", &Matrix::set_feature_types)
      .def("set_fields", &Matrix::set_fields, native)
      .def("floats", &floats_of)
      .def("query_starts",
           [](const Matrix& self) {
             return field_array(self, self.content()->fields.query_starts());
           })
      .def("sparse_rows", &sparse_rows_of)
      .def(
          "count_present_values",
          [](const Matrix& self) { return count_present_values(*self.content()); }, native)
      .def("quantile_cuts", &cuts_of)
      .def("slice", &slice_of);
}

}  // namespace hornbeam
