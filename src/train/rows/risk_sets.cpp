#include "train/rows/risk_sets.h"

#include "base/budget.h"
#include "train/rows/row_sums.h"

namespace hornbeam {
namespace {

// Sets out[i] to items[sources[i]]. `destinations` is the inverse of `sources`. Arrays that are
// being paged cannot be read at random, so their items are sorted into place.
template <class T>
void permute(Arrays& arrays, const T* items, const Buffer<uint32_t>& sources,
             const Buffer<uint32_t>& destinations, T* out) {
  const int64_t count = sources.size();
  if (!is_paging()) return arrays.run(GatherItems<T>{items, sources.data(), out}, count);
  const Buffer<uint64_t> entries(arrays.memory(), count);
  const Buffer<uint32_t> second_words(arrays.memory(), sizeof(T) > sizeof(uint32_t) ? count : 0);
  arrays.run(AddressItems<T>{items, destinations.data(), entries.data(), second_words.data()},
             count);
  sort_entries(arrays, entries.data(), second_words.data(), count);
  arrays.run(UnpackItems<T>{entries.data(), second_words.data(), out}, count);
}

}  // namespace

RiskSets::RiskSets(const Context& context, const RowFields& fields)
    : share_(context.group, fields.rows, fields.runs) {
  Arrays& arrays = context.arrays();
  Memory& memory = context.memory();
  const RowFields all = gather_fields(context, share_, fields);
  const Buffer<uint64_t> entries(memory, all.rows);
  arrays.run(MakeTimeEntries{all.labels.data(), weights_of(all), entries.data()}, all.rows);
  sort_entries(arrays, entries.data(), nullptr, all.rows);

  risk_set_ends_ = Buffer<uint32_t>(memory, count_weighted(arrays, all));
  arrays.run(LocateRiskSets{{entries.data(), places()}, risk_set_ends_.data()}, places());

  row_of_place_ = Buffer<uint32_t>(memory, all.rows);
  place_of_row_ = Buffer<uint32_t>(memory, all.rows);
  arrays.run(ListRowsByTime{entries.data(), row_of_place_.data()}, all.rows);
  sort_entries(arrays, entries.data(), nullptr, all.rows);
  arrays.run(UnpackItems<uint32_t>{entries.data(), nullptr, place_of_row_.data()}, all.rows);
}

RiskSetView RiskSets::sum_hazards(const Context& context, const float* values, bool are_margins) {
  Arrays& arrays = context.arrays();
  values_.ensure(context.memory(), rows());
  running_hazards_.ensure(context.memory(), places());
  Buffer<float> gathered;
  permute(arrays, gather_plane(context, share_, values, gathered), row_of_place_, place_of_row_,
          values_.data());
  arrays.run(ReverseHazards{values_.data(), are_margins, places(), running_hazards_.data()},
             places());
  running_sums(arrays, running_hazards_.data(), places());
  return {values_.data(), risk_set_ends_.data(), running_hazards_.data()};
}

void RiskSets::return_to_rows(Arrays& arrays, const RowFields& fields, const GradientPair* by_place,
                              GradientPair* out) const {
  const Buffer<GradientPair> of_all_ranks(arrays.memory(), rows() > fields.rows ? rows() : 0);
  GradientPair* by_row = of_all_ranks.empty() ? out : of_all_ranks.data();
  permute(arrays, by_place, place_of_row_, row_of_place_, by_row);
  share_.for_each_run(0, fields.rows, [&](int64_t first, RowRun run) {
    const RowWeights weights(fields.weights.empty() ? nullptr : fields.weights.data() + first,
                             fields.labels.data());
    arrays.run(WeighGradients{by_row + run.first_global_row, weights, out + first}, run.rows);
  });
}

}  // namespace hornbeam
