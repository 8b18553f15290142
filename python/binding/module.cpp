#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>

#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "engine.h"
#include "native_call.h"
#include "tables.h"

namespace nb = nanobind;

namespace hornbeam {
namespace {

// Creates the Python class for `Thrown`. Classes bound later are tried first.
template <class Thrown>
nb::object bind_error(nb::module_& module, const char* name, const char* help, nb::handle bases) {
  const std::string full_name = std::string("hornbeam.core.") + name;
  nb::object type =
      nb::steal(PyErr_NewExceptionWithDoc(full_name.c_str(), help, bases.ptr(), nullptr));
  if (!type.is_valid()) throw nb::python_error();
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Thrown& error) {
          // Messages may quote a damaged file.
          const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
          const nb::object message =
              nb::steal(PyUnicode_DecodeUTF8(error.what(), length, "backslashreplace"));
          PyErr_SetObject(static_cast<PyObject*>(python_type), message.ptr());
        }
      },
      type.ptr());
  return type;
}

// nanobind itself turns std::bad_alloc into MemoryError.
void bind_errors(nb::module_& module) {
  const nb::object error = bind_error<Error>(
      module, "XGBoostError", "Bad input, or a device that cannot be used.", PyExc_ValueError);
  // OSError comes first because it decides the layout, and some picklers call __new__ directly.
  bind_error<FileError>(module, "_FileError", "A file could not be read or written.",
                        nb::make_tuple(nb::handle(PyExc_OSError), error));
}

// `with FileReplacement(path) as descriptor` commits if the block ends well.
void bind_files(nb::module_& module) {
  struct Block {
    std::filesystem::path path;
    std::unique_ptr<FileReplacement> file{};
  };
  const nb::call_guard<NativeCall> native;
  nb::class_<Block>(module, "FileReplacement")
      .def(nb::init<std::filesystem::path>())
      .def(
          "__enter__",
          [](Block& block) {
            block.file = std::make_unique<FileReplacement>(block.path);
            return block.file->descriptor();
          },
          native)
      .def("__exit__", [](Block& block, const nb::args& failure) {
        const std::unique_ptr<FileReplacement> file = std::move(block.file);
        if (file && failure[0].is_none()) without_gil([&] { file->commit(); });
      });
}

// Python runs an extension's initialiser for each import of it, as after sys.modules was cleared,
// but nanobind aborts if a type is bound twice. So later modules share the first one's members.
bool take_earlier_bindings(nb::module_& module) {
  const auto shared = nb::borrow<nb::dict>(PyInterpreterState_GetDict(PyInterpreterState_Get()));
  const nb::object first = shared.attr("setdefault")("hornbeam._native", module);
  if (first.is(module)) return false;
  if (PyModule_GetDef(first.ptr()) != PyModule_GetDef(module.ptr())) {
    throw Error("another copy of Hornbeam is already loaded, from ",
                nb::str(first.attr("__file__")).c_str());
  }
  for (const auto& [name, member] : nb::dict(first.attr("__dict__"))) {
    if (!nb::hasattr(module, name)) nb::setattr(module, name, member);
  }
  return true;
}

}  // namespace
}  // namespace hornbeam

NB_MODULE(_native, module) {
  if (hornbeam::take_earlier_bindings(module)) return;
  // Objects that a daemon thread or another library's cache holds at exit are not leaks.
  nb::set_leak_warnings(false);
  module.attr("version") = HORNBEAM_VERSION;
  hornbeam::bind_errors(module);
  hornbeam::bind_files(module);
  hornbeam::bind_tables(module);
  hornbeam::bind_model_info(module);
  hornbeam::bind_environment(module);
  hornbeam::bind_matrix(module);
  hornbeam::bind_booster(module);
  hornbeam::bind_single_rows(module);
  hornbeam::bind_fit(module);
  hornbeam::bind_explanations(module);
  hornbeam::bind_tuning(module);
}
