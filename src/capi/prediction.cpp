#include <utility>

#include "booster/explain.h"
#include "booster/intervals.h"
#include "capi/calls.h"
#include "capi/data.h"
#include "capi/model.h"
#include "capi/results.h"

namespace hornbeam::capi {
namespace {

static_assert(HORNBEAM_VALUES == static_cast<int>(Predicted::kValues) &&
              HORNBEAM_MARGINS == static_cast<int>(Predicted::kMargins) &&
              HORNBEAM_LEAVES == static_cast<int>(Predicted::kLeaves) &&
              HORNBEAM_PROBABILITIES == static_cast<int>(Predicted::kProbabilities) &&
              HORNBEAM_CLASSES == static_cast<int>(Predicted::kClasses));

PredictOptions predict_options(const hornbeam_predict_options* given, Booster& booster) {
  const hornbeam_predict_options options = options_from(given);
  if (options.kind < HORNBEAM_VALUES || options.kind > HORNBEAM_CLASSES) {
    throw InputError("kind cannot be ", options.kind);
  }
  if (options.kind >= HORNBEAM_PROBABILITIES) {
    const ObjectiveTraits traits = booster.info()->objective;
    if (!traits.is_classifier() && traits.link != Link::kLogit) {
      throw InputError("probabilities and classes need a classifier, not ", traits.name);
    }
  }
  return {.kind = static_cast<Predicted>(options.kind),
          .first_round = options.first_round,
          .end_round = options.end_round,
          .strict_shape = options.kind != HORNBEAM_LEAVES,
          .by_name = options.by_position == 0};
}

const Table* base_margin_of(const hornbeam_data& view) {
  const auto found = view.fields.find("base_margin");
  return found == view.fields.end() ? nullptr : &found->second;
}

// A view is read in place, unless it has base margins, which only a matrix carries.
class ExplainedRows {
 public:
  ExplainedRows(const hornbeam_data& data, Booster& booster) : data_(data) {
    if (data.stored || base_margin_of(data) != nullptr)
      matrix_ = data.matrix(booster.params().nthread);
  }

  RowsToExplain get() const {
    return matrix_ ? RowsToExplain(matrix_.get()) : RowsToExplain(&data_.features);
  }

 private:
  const hornbeam_data& data_;
  std::shared_ptr<Matrix> matrix_;
};

std::vector<DependenceAxis> axes_from(const hornbeam_axis* axes, size_t count) {
  std::vector<DependenceAxis> copies;
  for (const hornbeam_axis& axis : list_from(axes, count, "axes")) {
    if (!std::in_range<int32_t>(axis.column)) throw InputError("there is no column ", axis.column);
    const auto grid = list_from(axis.grid, axis.points, "grid");
    copies.push_back({static_cast<int32_t>(axis.column), {grid.begin(), grid.end()}});
  }
  return copies;
}

}  // namespace
}  // namespace hornbeam::capi

using namespace hornbeam;
using namespace hornbeam::capi;

hornbeam_status hornbeam_predict(const hornbeam_model* model, const hornbeam_data* data,
                                 const hornbeam_predict_options* options,
                                 hornbeam_result** result) {
  return made(result, [&] {
    Booster& booster = booster_of(model);
    const hornbeam_data& rows = required(data, "data");
    const PredictOptions wanted = predict_options(options, booster);
    const Environment ranks{.group = rows.environment.by_column ? rows.environment.group : nullptr};
    Prediction prediction = rows.stored
                                ? booster.predict(*rows.stored, wanted, ranks)
                                : booster.predict(rows.features, base_margin_of(rows), wanted, {});
    prediction.shape.resize(2, 1);  // the leaves of a single tree come with one axis
    return std::make_unique<OwnedResult>(prediction, rows.home());
  });
}

hornbeam_status hornbeam_predict_interval(const hornbeam_model* model, const hornbeam_data* data,
                                          double coverage, hornbeam_result** result) {
  return made(result, [&] {
    Booster& booster = booster_of(model);
    const hornbeam_data& rows = required_view(data, "data");
    Intervals intervals(booster);
    const int64_t count = rows.features.rows();
    const std::vector<float> centres =
        booster.predict(rows.features, base_margin_of(rows), {}, {}).values.to_host(0, count);
    const std::vector<double> ends = intervals.around(
        std::vector<double>(centres.begin(), centres.end()), rows.features, true, coverage, {});
    return result_of_rows(ends, count, 2);
  });
}

hornbeam_status hornbeam_predict_row(const hornbeam_model* model, const float* row, size_t columns,
                                     const hornbeam_predict_options* options, float* values,
                                     size_t room, size_t* count) {
  return guarded([&] {
    Booster& booster = booster_of(model);
    give_if_wanted(count, booster.predict_row(list_from(row, columns, "row"),
                                              predict_options(options, booster),
                                              list_from(values, room, "values")));
  });
}

hornbeam_status hornbeam_explain(const hornbeam_model* model, const hornbeam_data* data,
                                 const hornbeam_explain_options* options,
                                 hornbeam_result** result) {
  return made(result, [&] {
    Booster& booster = booster_of(model);
    const hornbeam_explain_options known = options_from(options);
    const ExplainOptions wanted{.interactions = known.interactions != 0,
                                .approximate = known.approximate != 0,
                                .first_round = known.first_round,
                                .end_round = known.end_round,
                                .strict_shape = true,
                                .by_name = known.by_position == 0};
    const ExplainedRows rows(required(data, "data"), booster);
    std::optional<ExplainedRows> held;
    std::optional<RowsToExplain> background;
    if (known.background != nullptr) background = held.emplace(*known.background, booster).get();
    const Prediction values = explain(booster, rows.get(), background, wanted, {});
    return std::make_unique<OwnedResult>(values, data->home());
  });
}

hornbeam_status hornbeam_partial_dependence(const hornbeam_model* model, const hornbeam_data* data,
                                            const hornbeam_axis* axes, size_t count,
                                            const hornbeam_predict_options* options,
                                            hornbeam_result** means, hornbeam_result** grids) {
  return made(means, [&] {
    Booster& booster = booster_of(model);
    const PredictOptions known = predict_options(options, booster);
    if (known.kind > Predicted::kMargins) throw InputError("kind must be values or margins");
    const DependenceOptions wanted{.margins = known.kind == Predicted::kMargins,
                                   .first_round = known.first_round,
                                   .end_round = known.end_round,
                                   .by_name = known.by_name};
    const ExplainedRows rows(required(data, "data"), booster);
    Dependence dependence =
        partial_dependence(booster, rows.get(), axes_from(axes, count), wanted, {});
    dependence.means.shape.resize(count + 1, 1);
    auto result = std::make_unique<OwnedResult>(dependence.means);
    if (grids == nullptr) return result;
    std::vector<std::unique_ptr<OwnedResult>> used(count);
    for (size_t axis = 0; axis < used.size(); ++axis) {
      const std::vector<double>& grid = dependence.axes[axis].grid;
      used[axis] = std::make_unique<OwnedResult>(std::vector<float>(grid.begin(), grid.end()));
    }
    for (size_t axis = 0; axis < used.size(); ++axis) grids[axis] = used[axis].release();
    return result;
  });
}
