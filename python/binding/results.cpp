#include "results.h"

#include <array>

#include "devices/environment.h"

namespace nb = nanobind;

namespace hornbeam {
namespace {

void release_values(void* owned) noexcept {
  const std::unique_ptr<Buffer<float>> values(static_cast<Buffer<float>*>(owned));
  if (values->memory().device().is_cuda() && !values->empty()) wait_for_borrowers(values->data());
}

nb::object values_of(const Categories& categories) {
  constexpr int kFirstIntegerType = 9;
  constexpr std::array kIntegerTypes{"i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"};
  if (categories.size() == 0) return nb::none();
  if (const auto* texts = std::get_if<std::vector<std::string>>(&categories.values)) {
    return nb::cast(*texts);
  }
  return to_numpy(std::get<std::vector<int64_t>>(categories.values))
      .attr("astype")(kIntegerTypes.at(categories.integer_type - kFirstIntegerType));
}

}  // namespace

nb::object to_array(Prediction prediction) {
  const std::vector<size_t> shape(prediction.shape.begin(), prediction.shape.end());
  const Device device = prediction.values.memory().device();
  float* data = prediction.values.data();
  const nb::capsule owner(new Buffer<float>(std::move(prediction.values)), release_values);
  if (!device.is_cuda()) {
    return nb::ndarray<nb::numpy, float>(data, shape.size(), shape.data(), owner).cast();
  }
  return nb::ndarray<nb::cupy, float>(data, shape.size(), shape.data(), owner, nullptr,
                                      nb::dtype<float>(), nb::device::cuda::value,
                                      device.cuda_ordinal)
      .cast();
}

nb::list categories_of(const Schema& schema) {
  nb::list columns;
  for (const Categories& categories : schema.categories) columns.append(values_of(categories));
  return columns;
}

}  // namespace hornbeam
