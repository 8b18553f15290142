#include "booster/scorer.h"

#include <algorithm>
#include <utility>

#include "backend/cpu/cpu_arrays.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/row_scratch.h"
#include "compute/array_kernel.h"
#include "ingest/conform.h"
#include "model/tree_columns.h"
#include "predict/links.h"
#include "predict/row_reader.h"

namespace hornbeam {
namespace {

Prediction rows_from_planes(Arrays& arrays, Buffer<float> planes, int64_t rows, int32_t columns,
                            bool strict_shape) {
  Prediction prediction{std::move(planes), shape_of(rows, columns, strict_shape)};
  if (columns > 1 && rows > 1) {
    Buffer<float> transposed(arrays.memory(), rows * columns);
    arrays.run(PlanesToRows<float>{prediction.values.data(), transposed.data(), rows, columns},
               rows);
    prediction.values = std::move(transposed);
  }
  arrays.memory().synchronize();
  return prediction;
}

// How many values a row needs while its margins are transformed.
int32_t room_for(Predicted kind, int32_t outputs) {
  return kind == Predicted::kProbabilities ? greater(outputs, 2) : outputs;
}

// Returns how many planes of `out` the result takes.
int32_t transform(Arrays& arrays, const ObjectiveTraits& traits, Predicted kind,
                  ClassPlanes margins, float* out) {
  if (kind == Predicted::kProbabilities) return to_probabilities(arrays, traits, margins, out);
  if (kind == Predicted::kClasses) return to_classes(arrays, traits, margins, out);
  return apply_link(arrays, kind == Predicted::kValues ? traits.link : Link::kIdentity, margins,
                    out);
}

}  // namespace

std::vector<int64_t> shape_of(int64_t rows, int32_t columns, bool strict_shape) {
  if (columns == 1 && !strict_shape) return {rows};
  return {rows, columns};
}

Prediction prediction_from(Arrays& arrays, const Objective& objective, Buffer<float> margins,
                           int64_t rows, int32_t outputs, const PredictOptions& options) {
  const int32_t room = room_for(options.kind, outputs);
  float* const given = margins.data();
  Buffer<float> planes =
      room > outputs ? Buffer<float>(arrays.memory(), rows * room) : std::move(margins);
  const int32_t columns =
      transform(arrays, objective.traits(), options.kind, {given, rows, outputs}, planes.data());
  return rows_from_planes(arrays, std::move(planes), rows, columns, options.strict_shape);
}

std::vector<float> whole_intercepts(const Model& model, const Objective& objective) {
  std::vector<float> intercepts = objective.to_margin(model.base_score);
  for (size_t output = 0; output < model.offsets.size(); ++output) {
    intercepts[output] = static_cast<float>(intercepts[output] + model.offsets[output]);
  }
  return intercepts;
}

std::vector<double> offsets_left_out(const Model& model, Predicted kind, bool has_base_margins) {
  if (kind == Predicted::kMargins || model.offsets.empty()) return model.offsets;
  const ObjectiveTraits& traits = objective_traits(model.objective);
  if (kind != Predicted::kValues || traits.scaling != Scaling::kLocation) return {};
  if (!traits.has_levels() || model.outputs() == 1) return model.offsets;
  // The levels of one label are sorted or stacked, which moves them all alike.
  return std::vector(has_base_margins ? 0 : model.outputs(), model.offsets.front());
}

Scorer::Scorer(Memory& memory, const Model& model, std::shared_ptr<const Objective> objective,
               const Schema& data, MatchRules rules)
    : memory_(memory),
      known_(schema_in_use(model)),
      data_(data),
      rules_(rules),
      objective_(std::move(objective)),
      inputs_(model.inputs, model.schema),
      intercept_(objective_->to_margin(model.base_score)),
      offsets_(model.offsets),
      round_starts_(model.round_starts),
      parallel_trees_(model.num_parallel_tree),
      derived_(model.derivations.empty() ? std::nullopt
                                         : std::make_optional<DerivedColumns>(memory, model)),
      forest_(pack_trees(memory, model,
                         translation_of(derived_ ? SchemaMatch{derived_->in_use().index_of}
                                                 : match_schema(known_, data, rules)))) {
  if (model.is_linear())
    linear_.emplace(memory, model, translation_of(match_schema(known_, data, rules)));
}

std::pair<int32_t, int32_t> Scorer::rounds_for(const PredictOptions& options) const {
  const auto rounds = checked_rounds(round_starts_, options.first_round, options.end_round);
  if (!linear_) return rounds;
  if (options.kind == Predicted::kLeaves) throw InputError("a linear model has no leaves");
  if (rounds == checked_rounds(round_starts_, 0, 0)) return rounds;
  throw InputError(
      "a linear model keeps only the weights of its last round, so iteration_range must cover all");
}

bool Scorer::suits(const Memory& memory, const Schema& data, MatchRules rules) const {
  return &memory == &memory_ && rules.by_name == rules_.by_name &&
         rules.allow_narrower == rules_.allow_narrower && data == data_;
}

Prediction Scorer::predict(Backend& backend, const ScoredRows& data,
                           const PredictOptions& options) const {
  if (options.kind == Predicted::kLeaves) return leaves(backend, data, options);
  return prediction_from(backend.arrays(), *objective_, margins(backend, data, options),
                         data.fields.rows, outputs(), options);
}

Buffer<float> Scorer::margins(Backend& backend, const ScoredRows& data,
                              const PredictOptions& options) const {
  const auto [first, end] = rounds_for(options);
  const int64_t rows = data.fields.rows;
  const Buffer<float>& base_margins = data.fields.base_margins;
  Arrays& arrays = backend.arrays();
  Buffer<float> planes(memory_, rows * outputs());
  start_margins(arrays, intercept_, data.fields, planes.data());
  if (has_offsets() && !base_margins.empty()) memory_.fill_zero(planes.data(), planes.bytes());
  send(backend, data,
       {&forest_, round_starts_[first], round_starts_[end], ForestPass::Result::kAddValues,
        planes.data(), rows});
  if (!has_offsets() || options.without_offsets) return planes;
  if (!base_margins.empty()) {
    arrays.run(AddScaled{base_margins.data(), planes.data(), 1}, planes.size());
    return planes;
  }
  for (int64_t output = 0; const double offset : offsets_) {
    arrays.run(AddConstant{planes.data() + output++ * rows, static_cast<float>(offset)}, rows);
  }
  return planes;
}

void Scorer::send(Backend& backend, const ScoredRows& data, const ForestPass& pass) const {
  if (data.walker != nullptr) {
    match_whole_schema(known_, data.schema, data.rules);
    return run_pass(backend, pass, data.rows, data.walker);
  }
  const Table* const* table = std::get_if<const Table*>(&data.rows);
  if (table == nullptr || inputs_.rules().empty()) return send_as_read(backend, data, pass);
  const Table read =
      inputs_.read({data.schema, (*table)->batches}, data.rules.by_name, data.threads);
  // Trees that were made for the data's own columns still suit it, whatever columns it has gained.
  const bool suits_trees = !derived_ && data.schema == data_;
  send_as_read(backend,
               {&read, suits_trees ? data_ : read.schema, data.rules, data.fields, data.threads},
               pass);
}

// Dense rows take on the model's columns and codes, which copies no values.
void Scorer::send_as_read(Backend& backend, const ScoredRows& data, const ForestPass& pass) const {
  if (derived_) return send_with_derived(backend, data, pass);
  const auto run = [&](Rows rows) {
    linear_ ? linear_->add_to(backend.arrays(), rows, pass.out) : run_pass(backend, pass, rows);
  };
  if (data.schema == data_) {
    return run(match_rows(known_, data.rows, data.schema, data.rules).rows);
  }
  const Table conformed{data_, conformed_batches(std::get<const Table*>(data.rows)->batches,
                                                 data.schema, known_, data.rules)};
  run(&conformed);
}

void Scorer::send_with_derived(Backend& backend, const ScoredRows& data, ForestPass pass) const {
  const auto kernels = make_explain_kernels(memory_.device(), data.threads);
  const MatchedRows matched = match_rows(known_, data.rows, data.schema, data.rules);
  const RowReader reader(*kernels, matched, *derived_);
  if (pass.first_tree == pass.end_tree) return;
  const int32_t width = derived_->in_use().width();
  const int64_t length = reader.run_length(width * int64_t{sizeof(float)});
  // Planes that are a power of two apart would all fall on one set of a cache.
  const int64_t stride = length < kExplainedLanes ? length : length + kExplainedLanes / 2;
  const Buffer<float> planes(memory_, stride * width);
  const Batch run = view_planes(planes, stride, width);
  float* const out = pass.out;
  reader.for_each_run({planes.data(), width, stride}, length, [&](int64_t first, int64_t count) {
    pass.out = out + first;
    backend.predict(pass, run.slice(0, count));
  });
}

void Scorer::send_row(std::span<const float> row, const ForestPass& pass) const {
  if (derived_) {
    const ColumnsInUse& in_use = derived_->in_use();
    cpu::RowScratch<Scorer> packed(in_use.width());
    std::ranges::transform(in_use.columns, packed.data(), [&](int32_t column) {
      return as_feature(inputs_.read(column, row[column]));
    });
    derived_->compute(std::span(packed.data(), in_use.width()));
    return cpu::predict_row(pass, packed.data());
  }
  const auto run = [&](const float* values) {
    linear_ ? linear_->add_to_row(values, pass.out) : cpu::predict_row(pass, values);
  };
  if (!inputs_.rules().missing) return run(row.data());
  cpu::RowScratch<Scorer> values(known_->columns);
  for (int32_t column = 0; column < known_->columns; ++column) {
    values.data()[column] = inputs_.read(column, row[column]);
  }
  run(values.data());
}

int32_t Scorer::predict_row(std::span<const float> row, const PredictOptions& options,
                            std::span<float> out) const {
  if (std::ssize(row) != known_->columns) {
    // Throws the error that a table of this width gets.
    match_schema(known_, {.columns = static_cast<int32_t>(lesser<size_t>(row.size(), INT32_MAX))});
  }
  refuse_rounded_values(inputs_.rules(), *known_, "a single row");
  if (reads_words()) {
    throw InputError("the model reads the words of ",
                     derived_->words().sources().front().description,
                     ", which a row of numbers cannot hold: pass a table");
  }
  const auto [first, end] = rounds_for(options);
  const bool of_leaves = options.kind == Predicted::kLeaves;
  const ForestPass pass{
      &forest_,
      round_starts_[first],
      round_starts_[end],
      of_leaves ? ForestPass::Result::kLeafNumbers : ForestPass::Result::kAddValues,
      out.data(),
      1};
  const int32_t count =
      of_leaves ? pass.end_tree - pass.first_tree : room_for(options.kind, outputs());
  if (std::ssize(out) < count) {
    throw InputError("the result needs room for ", count, " values, but has it for ", out.size());
  }
  if (!of_leaves) std::ranges::copy(intercept_, out.begin());
  send_row(row, pass);
  for (size_t output = 0; !of_leaves && output < offsets_.size(); ++output) {
    out[output] += static_cast<float>(offsets_[output]);
  }
  if (of_leaves) return count;
  cpu::CpuArrays arrays({Threads(1), cpu::Simd::kBaseline});
  return transform(arrays, objective_->traits(), options.kind, {out.data(), 1, outputs()},
                   out.data());
}

Prediction Scorer::leaves(Backend& backend, const ScoredRows& data,
                          const PredictOptions& options) const {
  const auto [first_round, end_round] = rounds_for(options);
  const TreeRange range{round_starts_[first_round], round_starts_[end_round]};
  const int32_t trees = range.end - range.first;
  const int64_t count = data.fields.rows;
  Buffer<float> planes(memory_, count * trees);
  send(backend, data,
       {&forest_, range.first, range.end, ForestPass::Result::kLeafNumbers, planes.data(), count});
  Prediction prediction =
      rows_from_planes(backend.arrays(), std::move(planes), count, trees, false);
  if (!options.strict_shape) return prediction;

  const int32_t rounds = end_round - first_round;
  const int32_t forests = rounds == 0 ? 0 : trees / rounds / parallel_trees_;
  for (int32_t round = first_round; round < end_round; ++round) {
    if (round_starts_[round + 1] - round_starts_[round] != forests * parallel_trees_) {
      throw InputError("pred_leaf with strict_shape needs the same number of trees in each round");
    }
  }
  prediction.shape = {count, rounds, forests, parallel_trees_};
  return prediction;
}

std::shared_ptr<const Scorer> ScorerCache::get(Memory& memory, const Model& model,
                                               const std::shared_ptr<const Objective>& objective,
                                               const Schema& data, MatchRules rules) {
  constexpr size_t kKept = 3;
  const auto found = std::ranges::find_if(
      latest_, [&](const auto& scorer) { return scorer->suits(memory, data, rules); });
  if (found != latest_.end()) {
    std::rotate(found, found + 1, latest_.end());
    return latest_.back();
  }
  // It serves any matrix, and may outlive this one.
  const BudgetScope no_budget(nullptr);
  if (latest_.size() == kKept) latest_.erase(latest_.begin());
  return latest_.emplace_back(
      std::make_shared<const Scorer>(memory, model, objective, data, rules));
}

}  // namespace hornbeam
