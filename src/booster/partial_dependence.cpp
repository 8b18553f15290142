#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/caller.h"
#include "booster/explain_call.h"
#include "math/losses/softmax.h"
#include "model/tree_columns.h"

namespace hornbeam {
namespace {

constexpr int64_t kMostGridPoints = 1 << 24;

// Evenly spaced ones among a column's present values, in the order of the rows.
class ThinnedValues {
 public:
  void add(float value) {
    constexpr size_t kMost = 1 << 20;
    if (is_missing(value)) {
      has_missing_ = true;
    } else if (seen_++ % stride_ == 0) {
      values_.push_back(value + 0.0F);
    }
    if (values_.size() < kMost) return;
    for (size_t index = 0; index < kMost / 2; ++index) values_[index] = values_[2 * index];
    values_.resize(kMost / 2);
    stride_ *= 2;
  }

  bool has_missing() const { return has_missing_; }

  // The distinct values if there are few enough, or else the middles of equally full ranges.
  std::vector<float> grid(int64_t resolution) {
    std::ranges::sort(values_);
    std::vector<float> points;
    std::ranges::unique_copy(values_, std::back_inserter(points));
    if (std::ssize(points) <= resolution) return points;
    points.clear();
    for (int64_t range = 0; range < resolution; ++range) {
      const float middle = values_[(2 * range + 1) * std::ssize(values_) / (2 * resolution)];
      if (points.empty() || middle != points.back()) points.push_back(middle);
    }
    return points;
  }

 private:
  std::vector<float> values_;
  int64_t seen_ = 0;
  int64_t stride_ = 1;
  bool has_missing_ = false;
};

std::vector<float> grid_from_rows(ExplainKernels& kernels, const MatchedRows& rows,
                                  const Schema& schema, int32_t column, int32_t resolution) {
  const RowReader reader(kernels, rows, std::span(&column, 1));
  const Buffer<float> run(kernels.memory(), reader.run_length(2 * sizeof(float)));
  ThinnedValues values;
  reader.for_each_run({run.data(), 1, 1}, run.size(), [&](int64_t, int64_t count) {
    for (const float value : run.to_host(0, count)) values.add(value);
  });
  std::vector<float> grid(schema.dictionary_size(column));
  std::iota(grid.begin(), grid.end(), 0.0F);
  if (grid.empty()) grid = values.grid(schema.is_categorical(column) ? INT32_MAX : resolution);
  if (values.has_missing()) grid.push_back(missing_value());
  return grid;
}

// A point of a grid as the trees read it.
float as_read(double point, const InputReader& inputs, int32_t column) {
  const float value = inputs.read(column, static_cast<float>(point));
  if (is_missing(value)) return value;
  const InputRules& rules = inputs.rules();
  if (const RankedColumn* ranked = rules.find_ranked(column)) return ranked->rank_of(point);
  const auto rounded = std::ranges::find(rules.rounded, column, &RoundedColumn::column);
  return rounded == rules.rounded.end() ? value : rounded->round(point);
}

// A point that the trees read as `value`.
double as_given(float value, const InputRules& rules, int32_t column) {
  const RankedColumn* ranked = rules.find_ranked(column);
  if (ranked == nullptr || ranked->keeps_hours() || is_missing(value)) return value;
  return ranked->edge_at(value).value_or(std::nextafter(ranked->edges.front(), -HUGE_VAL));
}

void check_axes(const std::vector<DependenceAxis>& axes, const Schema& schema) {
  if (schema.columns == 0) throw InputError("the booster has not been trained or loaded");
  if (axes.empty() || axes.size() > 2) {
    throw InputError("partial dependence takes one or two features, not ", axes.size());
  }
  for (const DependenceAxis& axis : axes) {
    if (axis.column < 0 || axis.column >= schema.columns) {
      throw InputError("feature ", axis.column, " is not among the model's ", schema.columns);
    }
  }
  if (axes.size() == 2 && axes[0].column == axes[1].column) {
    throw InputError("partial dependence was given ", schema.describe(axes[0].column), " twice");
  }
}

// The model as it is now, with only the columns that matter, so that wide sparse rows become narrow
// planes.
struct NarrowModel {
  Params params;
  Model model;
  ColumnsInUse in_use{model};  // by the whole model
  Schema schema;               // of the whole model
  WordColumns words{model, in_use};
  std::vector<int32_t>
      columns;             // ascending; word features are among them, being read and not computed
  InputRules input_rules;  // the whole model's; the narrow one gets rows already read

  NarrowModel(Booster& booster, const std::vector<DependenceAxis>& axes) {
    booster.inspect([&](const Model& whole) {
      model = whole;
      params = booster.params();
    });
    check_axes(axes, model.schema);
    input_rules = std::exchange(model.inputs, {});
    schema = schema_in_use(model);
    in_use = ColumnsInUse(model);
    columns = in_use.columns;
    words = WordColumns(model, in_use);
    for (const WordColumns::Source& source : words.sources()) {
      if (std::ranges::count(axes, source.column, &DependenceAxis::column) > 0) {
        throw InputError(source.description, " is free text, which has no grid of values");
      }
      std::ranges::copy(source.tree_columns, back_inserter(columns));
    }
    for (const DependenceAxis& axis : axes) {
      const auto place = std::ranges::lower_bound(columns, axis.column);
      if (place == columns.end() || *place != axis.column) columns.insert(place, axis.column);
    }
    model.schema = {.columns = static_cast<int32_t>(columns.size())};
    for (const int32_t column : columns) {
      model.schema.types.emplace_back(
          column < schema.columns && schema.is_categorical(column) ? "c" : "float");
    }
    // The sources of a derivation that is not in use are never read, wherever they now point.
    for (Derivation& derivation : model.derivations) {
      for (int32_t& source : derivation.sources) source = position_of(source);
    }
    for_each_split(model, [&](TreeNode& node) { node.column = position_of(node.column); });
    if (model.is_linear()) {
      const std::vector<float> all = std::exchange(model.linear_weights, {});
      for (size_t at = 0; at <= columns.size(); ++at) {
        const int64_t column = at < columns.size() ? columns[at] : schema.columns;
        std::copy_n(all.begin() + column * model.outputs(), model.outputs(),
                    back_inserter(model.linear_weights));
      }
    }
    // A mean of class numbers would say nothing.
    if (params.traits().link == Link::kArgmax) params.objective = kSoftprob.name;
  }

  int32_t position_of(int32_t column) const {
    if (!std::ranges::binary_search(columns, column) && column >= schema.columns)
      return column - schema.columns + model.schema.columns;
    return static_cast<int32_t>(std::ranges::lower_bound(columns, column) - columns.begin());
  }
};

// Adds up predictions at each point of a grid, row after row, so that no batching can matter.
class GridSums {
 public:
  GridSums(NarrowModel& narrow, const InputReader& inputs, const std::vector<DependenceAxis>& axes,
           Memory& memory, const DependenceOptions& options, const Environment& environment)
      : booster_(narrow.params, std::move(narrow.model)),
        options_{.kind = options.margins ? Predicted::kMargins : Predicted::kValues,
                 .first_round = options.first_round,
                 .end_round = options.end_round,
                 .strict_shape = true},
        environment_(environment) {
    for (const DependenceAxis& axis : axes) {
      std::vector<float> grid(axis.grid.size());
      std::ranges::transform(axis.grid, grid.begin(),
                             [&](double point) { return as_read(point, inputs, axis.column); });
      axes_.push_back({narrow.position_of(axis.column), Buffer<float>::from_host(memory, grid)});
      points_ *= std::ssize(axis.grid);
      if (points_ > kMostGridPoints) {
        throw InputError("the grid has more than ", kMostGridPoints, " points");
      }
    }
  }

  void add(const Batch& rows, const Table* base_margin) {
    Table table{{.columns = static_cast<int32_t>(rows.columns.size())}, {rows}};
    for (int64_t point = 0; point < points_; ++point) {
      int64_t stride = points_;
      for (const auto& [position, grid] : axes_) {
        stride /= grid.size();
        table.batches[0].columns[position].values = {grid.data() + point / stride % grid.size(), 0};
      }
      const Prediction prediction = booster_.predict(table, base_margin, options_, environment_);
      const Buffer<float> values = prediction.values.on(host_memory());
      outputs_ = prediction.shape[1];
      sums_.resize(points_ * outputs_);
      for (int64_t row = 0; row < rows.rows; ++row) {
        for (int64_t output = 0; output < outputs_; ++output) {
          sums_[point * outputs_ + output] += values.data()[row * outputs_ + output];
        }
      }
      poll_interrupt();
    }
  }

  Prediction means(int64_t rows) const {
    const BudgetScope no_budget(nullptr);
    Prediction result{{host_memory(), std::ssize(sums_)}, {}};
    std::ranges::transform(sums_, result.values.data(), [&](double sum) {
      return static_cast<float>(sum / static_cast<double>(rows));
    });
    for (const Axis& axis : axes_) result.shape.push_back(axis.grid.size());
    if (outputs_ > 1) result.shape.push_back(outputs_);
    return result;
  }

 private:
  struct Axis {
    int32_t position;
    Buffer<float> grid;
  };

  Booster booster_;
  PredictOptions options_;
  const Environment& environment_;
  std::vector<Axis> axes_;
  int64_t points_ = 1;
  int64_t outputs_ = 0;
  std::vector<double> sums_;
};

}  // namespace

Dependence partial_dependence(Booster& booster, RowsToExplain rows,
                              std::vector<DependenceAxis> axes, const DependenceOptions& options,
                              const Environment& environment) {
  if (options.resolution < 0)
    throw InputError("a grid cannot have ", options.resolution, " points");
  NarrowModel narrow(booster, axes);
  const std::unique_ptr<ExplainKernels> kernels =
      explain_kernels_for(rows, narrow.params, environment);
  Memory& memory = kernels->memory();
  const InputReader inputs(narrow.input_rules, narrow.schema);
  const HeldRows held(rows, memory, inputs, options.by_name);
  const MatchedRows matched = held.matched_to(KnownSchema::borrowing(narrow.schema));
  require_raw_rows(matched.rows, narrow.in_use);
  if (narrow.model.is_linear()) values_for_linear_model(matched.rows);
  if (matched.count() == 0) throw InputError("partial dependence needs at least one row");
  const int32_t usual_resolution = axes.size() == 1 ? 50 : 20;
  for (DependenceAxis& axis : axes) {
    if (!axis.grid.empty()) continue;
    const int32_t resolution = options.resolution > 0 ? options.resolution : usual_resolution;
    for (const float value :
         grid_from_rows(*kernels, matched, narrow.schema, axis.column, resolution)) {
      axis.grid.push_back(as_given(value, narrow.input_rules, axis.column));
    }
  }

  const auto columns = static_cast<int32_t>(narrow.columns.size());
  const RowReader reader(*kernels, matched, narrow.columns, &narrow.words);
  const int64_t length = reader.run_length(4 * (columns + int64_t{3} * narrow.model.outputs()));
  const Buffer<float> planes(memory, length * columns);
  const Batch run = view_planes(planes, length, columns);
  FloatField base;
  if (held.content() != nullptr) base = held.content()->fields.floats("base_margin");
  GridSums sums(narrow, inputs, axes, memory, options, environment);
  reader.for_each_run({planes.data(), columns, length}, length, [&](int64_t first, int64_t count) {
    if (base.planes.empty()) return sums.add(run.slice(0, count), nullptr);
    const Table margins{{.columns = base.columns},
                        {view_planes(base.planes, base.rows, base.columns).slice(first, count)}};
    sums.add(run.slice(0, count), &margins);
  });
  return {std::move(axes), sums.means(matched.count())};
}

}  // namespace hornbeam
