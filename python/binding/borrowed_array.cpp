#include "borrowed_array.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <span>
#include <string_view>

#include "devices/environment.h"

namespace nb = nanobind;

namespace hornbeam {
namespace {

// Shares `held`, and destroys it under the GIL. At exit it is left to the operating system.
template <class Held>
std::shared_ptr<Held> share_under_gil(std::unique_ptr<Held> held) {
  return {held.release(), [](Held* last) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            delete last;
          }};
}

struct HeldBuffer {
  explicit HeldBuffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) != 0) throw nb::python_error();
  }
  ~HeldBuffer() { PyBuffer_Release(&view); }
  HeldBuffer(const HeldBuffer&) = delete;
  HeldBuffer& operator=(const HeldBuffer&) = delete;

  Py_buffer view{};
};

// `kind` is NumPy's letter for floats, signed or unsigned integers, or booleans.
ValueType value_type(char kind, int64_t bytes) {
  using enum ValueType;
  const bool is_signed = kind == 'i';
  if (kind == 'f' && (bytes == 4 || bytes == 8)) return bytes == 4 ? kFloat32 : kFloat64;
  if (is_signed || kind == 'u' || kind == 'b') {
    if (bytes == 1) return is_signed ? kInt8 : kUInt8;
    if (bytes == 2) return is_signed ? kInt16 : kUInt16;
    if (bytes == 4) return is_signed ? kInt32 : kUInt32;
    if (bytes == 8) return is_signed ? kInt64 : kUInt64;
  }
  throw InputError("cannot read an array of type '", kind, bytes, "'; convert it to float32");
}

// `format` is in the notation of Python's struct module.
char kind_of_format(std::string_view format) {
  format.remove_prefix(lesser(format.find_first_not_of("@=<"), format.size()));
  const auto is_among = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format) != std::string_view::npos;
  };
  if (is_among("fd")) return 'f';
  if (is_among("bhilq")) return 'i';
  return is_among("BHILQ?") ? 'u' : 'V';
}

char kind_of_dlpack(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  const auto code = static_cast<Code>(type.code);
  if (code == Code::Float) return 'f';
  if (code == Code::Int) return 'i';
  return code == Code::UInt || code == Code::Bool ? 'u' : 'V';
}

// Strides count `stride_unit` bytes each.
template <class Size>
BorrowedArray describe_array(const void* data, ValueType type, std::span<const Size> shape,
                             const Size* strides, int64_t stride_unit) {
  if (shape.empty() || shape.size() > 2) {
    throw InputError("expected an array of 1 or 2 dimensions, but it has ", shape.size());
  }
  BorrowedArray array{.dimensions = static_cast<int>(shape.size()), .rows = shape[0]};
  array.first_column = {data, shape[0] > 1 ? strides[0] * stride_unit : size_of(type), type};
  if (array.dimensions == 2) {
    array.columns = shape[1];
    array.column_stride = shape[1] > 1 ? strides[1] * stride_unit : 0;
  }
  const auto offsets =
      reinterpret_cast<intptr_t>(data) | array.first_column.stride | array.column_stride;
  if (array.rows > 0 && array.columns > 0 && offsets % size_of(type) != 0) {
    throw InputError("the array's values are not aligned in memory; pass a copy of it");
  }
  return array;
}

// An empty array has no address to tell its device by.
void place_on_gpu(BorrowedArray& array) {
  if (array.rows == 0 || array.columns == 0) return;
  const nb::gil_scoped_release release;
  array.memory = &memory_of_foreign_array(array.first_column.data);
}

BorrowedArray borrow_cuda_array(uintptr_t address, std::string_view kind, int64_t bytes,
                                const std::vector<int64_t>& shape,
                                const std::vector<int64_t>& strides, nb::object owner) {
  if (shape.size() != strides.size()) throw InputError("the array's shape and strides disagree");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the interface gives addresses as integers
  const auto* data = reinterpret_cast<const void*>(address);
  auto array =
      describe_array<int64_t>(data, value_type(kind.at(0), bytes), shape, strides.data(), 1);
  array.owner = share_under_gil(std::make_unique<nb::object>(std::move(owner)));
  place_on_gpu(array);
  return array;
}

BorrowedArray borrow_dlpack(const nb::ndarray<nb::ro>& tensor) {
  const auto bytes = static_cast<int64_t>(tensor.itemsize());
  auto array =
      describe_array<int64_t>(tensor.data(), value_type(kind_of_dlpack(tensor.dtype()), bytes),
                              {tensor.shape_ptr(), tensor.ndim()}, tensor.stride_ptr(), bytes);
  array.owner = share_under_gil(std::make_unique<nb::ndarray<nb::ro>>(tensor));
  const int device = tensor.device_type();
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value) {
    place_on_gpu(array);
  } else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw InputError("the array is neither on the CPU nor on a CUDA device");
  }
  return array;
}

}  // namespace

BorrowedArray borrow_array(nb::handle object) {
  if (nb::isinstance<BorrowedArray>(object)) return nb::cast<const BorrowedArray&>(object);
  auto held = std::make_unique<HeldBuffer>(object);
  const Py_buffer& view = held->view;
  auto array =
      describe_array<Py_ssize_t>(view.buf, value_type(kind_of_format(view.format), view.itemsize),
                                 {view.shape, static_cast<size_t>(view.ndim)}, view.strides, 1);
  array.owner = share_under_gil(std::move(held));
  return array;
}

void bind_borrowed_arrays(nb::module_& module) {
  nb::class_<BorrowedArray>(module, "BorrowedArray")
      .def_static("from_cuda", &borrow_cuda_array)
      .def_static("from_dlpack", &borrow_dlpack)
      .def_ro("ndim", &BorrowedArray::dimensions);
}

}  // namespace hornbeam
