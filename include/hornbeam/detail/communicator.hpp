// How several workers train one model.
#pragma once

#include <hornbeam/detail/basics.hpp>
#include <numeric>

namespace hornbeam::inline v1 {

// One worker's end of a group, such as an MPI communicator. Every rank gets the same calls in the
// same order, on the thread that called the library, with host memory.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  // Over all ranks, element by element and in place.
  virtual void sum(std::span<std::int64_t> values) = 0;
  virtual void max(std::span<std::int64_t> values) = 0;

  // Fills `all` with every rank's bytes in rank order. `lengths` says how many each rank has.
  virtual void gather(std::span<const std::byte> mine, std::span<std::byte> all,
                      std::span<const std::int64_t> lengths) = 0;
};

// Consecutive rows of the whole data that one rank holds: {first_row, rows}.
using RowRun = hornbeam_row_run;

namespace detail {

template <auto Reduce>
int call_reduce(void* context, std::int64_t* values, std::size_t count) {
  return relay<Communicator>(context,
                             [&](Communicator& group) { (group.*Reduce)({values, count}); });
}

inline int call_gather(void* context, const void* mine, void* all, const std::int64_t* lengths) {
  return relay<Communicator>(context, [&](Communicator& group) {
    const std::span each(lengths, static_cast<std::size_t>(group.ranks()));
    const auto total = static_cast<std::size_t>(std::reduce(each.begin(), each.end()));
    group.gather(
        {static_cast<const std::byte*>(mine), static_cast<std::size_t>(lengths[group.rank()])},
        {static_cast<std::byte*>(all), total}, each);
  });
}

inline hornbeam_communicator to_c(Communicator& group) {
  return {.size = sizeof(hornbeam_communicator),
          .rank = group.rank(),
          .ranks = group.ranks(),
          .context = &group,
          .sum = call_reduce<&Communicator::sum>,
          .max = call_reduce<&Communicator::max>,
          .gather = call_gather};
}

}  // namespace detail
}  // namespace hornbeam::inline v1
