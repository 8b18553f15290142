#include "devices/environment.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "comm/communicator.h"
#include "comm/shared_segment.h"
#include "engine.h"
#include "native_call.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace hornbeam {
namespace {

std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

// Python objects that the engine may let go of while it does not hold the GIL.
template <class Objects>
std::shared_ptr<Objects> kept(Objects objects) {
  return {new Objects(std::move(objects)), [](Objects* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

// Messages that Python carries: a Transport of hornbeam._group.
class PythonExchange final : public Exchange {
 public:
  PythonExchange(int rank, int size, nb::object transport) : Exchange(rank, size) {
    // Two outboxes take turns, so that a message lies unchanged until its receiver has answered.
    // Python owns them, because a traceback may keep views of them.
    const nb::object outbox =
        nb::module_::import_("numpy").attr("empty")(2 * outbox_bytes(size), "u1");
    outboxes_ = reinterpret_cast<std::byte*>(nb::cast<nb::ndarray<uint8_t>>(outbox).data());
    held_ = kept(Held{std::move(transport), outbox.attr("data"), {}});
  }

  std::byte* outbox() override { return outboxes_ + turn_ * outbox_bytes(size()); }

  std::vector<Message> step(std::span<const Message> to_each) override {
    const nb::gil_scoped_acquire gil;
    held_->received.clear();
    nb::list views;
    for (const Message message : to_each) {
      const Py_ssize_t start = message.data() - outboxes_;
      views.append(held_->outbox[nb::slice(start, start + std::ssize(message))]);
    }
    held_->received = nb::cast<std::vector<Bytes>>(held_->transport.attr("exchange")(views));
    turn_ = 1 - turn_;
    std::vector<Message> received;
    for (const Bytes& bytes : held_->received) {
      received.push_back(std::as_bytes(std::span(bytes.data(), bytes.size())));
    }
    return received;
  }

 private:
  using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;

  struct Held {
    nb::object transport;
    nb::object outbox;
    std::vector<Bytes> received;
  };

  std::shared_ptr<Held> held_;
  std::byte* outboxes_;
  size_t turn_ = 0;
};

std::unique_ptr<Exchange> exchange_over(nb::object transport) {
  const int rank = nb::cast<int>(transport.attr("rank"));
  const nb::object segment = nb::getattr(transport, "segment", nb::none());
  if (segment.is_none()) {
    return std::make_unique<PythonExchange>(rank, nb::cast<int>(transport.attr("size")), transport);
  }
  return nb::cast<SharedSegment&>(segment).exchange_for(rank, [held = kept(std::move(transport))] {
    const nb::gil_scoped_acquire gil;
    return nb::cast<std::optional<int>>(held->attr("watch")());
  });
}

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
  Exchange* exchange() override { return place().exchange(); }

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
  nb::class_<SharedSegment>(module, "SharedSegment")
      .def_static("create", &SharedSegment::create)
      .def_static("attach", &SharedSegment::attach)
      .def_prop_ro("path", &SharedSegment::path)
      .def("close_descriptor", &SharedSegment::close_descriptor);
  nb::class_<Rank>(module, "Rank")
      .def("__init__",
           [](Rank* self, nb::object transport) {
             new (self) Rank{
                 std::make_shared<Membership>(group_over(exchange_over(std::move(transport))))};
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
      .def("__init__", &make_environment, "threads"_a, "rank"_a.none(), "page_rows"_a, "row_runs"_a)
      .def_rw("by_column", &Environment::by_column);

  module.def("cuda_device_count", &gpu_count);
  module.def("cuda_streamed_bytes", &gpu_streamed_bytes);
  module.def("is_built_with_cuda", &is_built_with_cuda);
  module.def("simd_in_use", &simd_in_use);
}

}  // namespace hornbeam
