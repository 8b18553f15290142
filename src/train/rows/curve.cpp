#include "train/rows/curve.h"

#include "train/rows/row_sums.h"

namespace hornbeam {

Curve::Curve(Arrays& arrays, const RowFields& fields, int64_t places, const float* values,
             Order order, const float* labels, PositiveRule rule)
    : arrays_(arrays),
      places_(places),
      entries_(arrays.memory(), fields.rows),
      weights_(arrays.memory(), fields.weights.size()),
      block_ends_(arrays.memory(), ceil_div(places, kRunningSumBlock)) {
  arrays.run(MakeCurveEntries{values, order == Order::kDescending ? -1.0F : 1.0F, labels, rule,
                              weights_of(fields), entries_.data()},
             fields.rows);
  arrays.memory().copy(weights_.data(), fields.weights.data(), weights_.bytes());
  sort_entries(arrays, entries_.data(), weights_.data(), fields.rows);
  arrays.run(SumCurveBlocks{view(), block_ends_.data()}, block_ends_.size());
  running_sums(arrays, block_ends_.data(), block_ends_.size());
}

CurveView Curve::view() const {
  return {{entries_.data(), places_}, weights_.data(), block_ends_.data()};
}

float Curve::key_at(int64_t place) const {
  return from_order_key(key_of(element_of(entries_, place)));
}

CurvePoint Curve::after(int64_t places) const {
  const Buffer<CurvePoint> point(arrays_.memory(), 1);
  arrays_.run(FindCurvePoint{view(), places, point.data()}, 1);
  return element_of(point, 0);
}

CurvePoint Curve::expected_after(int64_t places) const {
  const float tied = key_at(places - 1);
  const int64_t begin = first_reaching(0, places, [&](int64_t at) { return key_at(at) == tied; });
  const int64_t end =
      first_reaching(places, places_, [&](int64_t at) { return key_at(at) != tied; });
  const CurvePoint from = after(begin);
  const CurvePoint to = after(end);
  const double left_out = static_cast<double>(end - places) / static_cast<double>(end - begin);
  return {to.positives - left_out * (to.positives - from.positives),
          to.negatives - left_out * (to.negatives - from.negatives)};
}

ExactSum Curve::measure(CurveMeasure kind, int64_t places) const {
  return arrays_.sum(MeasureCurve{view(), kind, places}, ceil_div(places, kRunningSumBlock));
}

}  // namespace hornbeam
