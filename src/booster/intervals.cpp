#include "booster/intervals.h"

#include "math/elementary.h"

namespace hornbeam {

Intervals::Intervals(Booster& booster) {
  const Params own = booster.params();
  Params params;
  params.device = own.device;
  params.nthread = own.nthread;
  booster.inspect([&](const Model& model) {
    record_ = stored_intervals(model);
    spread_ = std::make_unique<Booster>(params, record_.spread_model(model));
  });
}

std::vector<double> Intervals::around(std::span<const double> predictions, const Table& rows,
                                      bool by_name, double coverage,
                                      const Environment& environment) {
  const auto [low, high] = record_.error_range(coverage);
  if (std::ssize(predictions) != rows.rows()) throw InputError("each row needs one prediction");
  const std::vector<float> margins =
      spread_
          ->predict(rows, nullptr, {.kind = Predicted::kMargins, .by_name = by_name}, environment)
          .values.to_host(0, rows.rows());
  std::vector<double> ends;
  ends.reserve(2 * margins.size());
  for (size_t row = 0; row < margins.size(); ++row) {
    const double spread = record_.width_at(predictions[row]) * portable_exp(double{margins[row]});
    for (const double error : {low, high}) {
      const double end = predictions[row] + error * spread;
      ends.push_back(record_.is_positive ? greater(end, 0.0) : end);
    }
  }
  return ends;
}

}  // namespace hornbeam
