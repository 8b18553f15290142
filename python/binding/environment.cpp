#include "api/environment.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/build_info.h"
#include "comm/thread_group.h"
#include "engine.h"
#include "native_call.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

// A group whose messages Python carries: a Transport of hornbeam._group.
class PythonGroup final : public Communicator {
 public:
  explicit PythonGroup(nb::object transport)
      : rank_(nb::cast<int>(transport.attr("rank"))),
        size_(nb::cast<int>(transport.attr("size"))),
        transport_(std::move(transport)) {}

  PythonGroup(const PythonGroup&) = delete;
  PythonGroup& operator=(const PythonGroup&) = delete;
  ~PythonGroup() override {
    const nb::gil_scoped_acquire gil;
    transport_.reset();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void sum(std::span<int64_t> values) override { reduce("sum", values); }
  void max(std::span<int64_t> values) override { reduce("max", values); }

  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    if (size_ == 1) return {mine.begin(), mine.end()};
    const nb::gil_scoped_acquire gil;
    const auto all =
        nb::cast<nb::bytes>(transport_.attr("gather")(nb::bytes(mine.data(), mine.size())));
    return {span_of(all).begin(), span_of(all).end()};
  }

 private:
  void reduce(const char* operation, std::span<int64_t> values) {
    if (size_ == 1 || values.empty()) return;
    const nb::gil_scoped_acquire gil;
    // A traceback may keep the array for longer than the values last, so Python gets a copy.
    const nb::ndarray<nb::numpy, int64_t, nb::ndim<1>> view(values.data(), {values.size()});
    const auto result = nb::cast<nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>>(
        transport_.attr("reduce")(operation, nb::cast(view, nb::rv_policy::copy)));
    if (result.size() != values.size()) throw Error("the workers' messages differ in length");
    std::copy_n(result.data(), values.size(), values.begin());
  }

  int rank_;
  int size_;
  nb::object transport_;
};

// A place in a group that can be given up while boosters and matrices still refer to it, so that
// the other ranks stop waiting for one that has failed.
class Membership final : public Communicator {
 public:
  explicit Membership(std::unique_ptr<Communicator> place) : place_(std::move(place)) {}

  void leave() { place_.reset(); }

  int rank() const override { return place().rank(); }
  int size() const override { return place().size(); }
  void sum(std::span<int64_t> values) override { place().sum(values); }
  void max(std::span<int64_t> values) override { place().max(values); }
  std::vector<std::byte> gather_bytes(std::span<const std::byte> mine) override {
    return place().gather_bytes(mine);
  }

 private:
  Communicator& place() const {
    if (!place_) throw Error("this rank has left its group");
    return *place_;
  }

  std::unique_ptr<Communicator> place_;
};

struct Rank {
  std::shared_ptr<Membership> membership;
};

std::vector<Rank> thread_group(int size) {
  std::vector<Rank> ranks;
  for (std::unique_ptr<Communicator>& place : make_thread_group(size)) {
    ranks.push_back({std::make_shared<Membership>(std::move(place))});
  }
  return ranks;
}

void make_environment(Environment* self, int threads, const Rank* rank, int64_t page_rows,
                      const std::vector<std::pair<int64_t, int64_t>>& row_runs) {
  if (page_rows < 0 || page_rows > kMostPageRows) {
    throw InputError("a page cannot have ", page_rows, " rows");
  }
  new (self) Environment{.threads = threads,
                         .group = rank == nullptr ? nullptr : rank->membership,
                         .page_rows = page_rows == 0 ? kMostPageRows : page_rows};
  for (const auto& [first, rows] : row_runs) self->row_runs.push_back({first, rows});
}

}  // namespace

void bind_environment(nb::module_& module) {
  nb::class_<Rank>(module, "Rank")
      .def("__init__",
           [](Rank* self, nb::object transport) {
             new (self) Rank{
                 std::make_shared<Membership>(std::make_unique<PythonGroup>(std::move(transport)))};
           })
      .def_prop_ro("number", [](const Rank& rank) { return rank.membership->rank(); })
      .def_prop_ro("size", [](const Rank& rank) { return rank.membership->size(); })
      .def("gather",
           [](Rank& rank, const nb::bytes& mine) {
             const std::vector<std::byte> all = without_gil(
                 [&, bytes = span_of(mine)] { return rank.membership->gather_bytes(bytes); });
             return nb::bytes(all.data(), all.size());
           })
      .def("leave", [](Rank& rank) { rank.membership->leave(); });
  module.def("thread_group", &thread_group);
  nb::class_<Environment>(module, "Environment")
      .def("__init__", &make_environment, "threads"_a, "rank"_a.none(), "page_rows"_a,
           "row_runs"_a);

  module.def("cuda_device_count", &gpu_count);
  module.def("cuda_streamed_bytes", &gpu_streamed_bytes);
  module.def("is_built_with_cuda", &is_built_with_cuda);
  module.def("simd_in_use", &simd_in_use);
}

}  // namespace hornbeam
