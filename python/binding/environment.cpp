#include "api/environment.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/build_info.h"
#include "comm/thread_group.h"
#include "engine.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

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

void make_environment(Environment* self, int threads, const Rank* rank, int64_t page_rows) {
  if (page_rows < 0 || page_rows > kMostPageRows) {
    throw InputError("a page cannot have ", page_rows, " rows");
  }
  new (self) Environment{.threads = threads,
                         .group = rank == nullptr ? nullptr : rank->membership,
                         .page_rows = page_rows == 0 ? kMostPageRows : page_rows};
}

}  // namespace

void bind_environment(nb::module_& module) {
  nb::class_<Rank>(module, "Rank").def("leave", [](Rank& rank) { rank.membership->leave(); });
  module.def("thread_group", &thread_group);
  nb::class_<Environment>(module, "Environment")
      .def("__init__", &make_environment, "threads"_a, "rank"_a.none(), "page_rows"_a);

  module.def("cuda_device_count", &gpu_count);
  module.def("is_built_with_cuda", &is_built_with_cuda);
  module.def("simd_in_use", &simd_in_use);
}

}  // namespace hornbeam
