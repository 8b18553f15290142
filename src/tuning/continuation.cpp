#include "tuning/continuation.h"

#include "model/edits.h"
#include "model/tree_columns.h"
#include "train/model_setup.h"

namespace hornbeam {

Continuation::Continuation(Model start, const Params& params, const Table& data,
                           Environment environment)
    : start_(std::move(start)), environment_(std::move(environment)) {
  require_trees(start_, "training further by self-tuning");
  if (start_.rounds() == 0) throw InputError("the model to train further has no rounds");
  if (start_.objective != params.objective ||
      greater(start_.num_class, 1) != greater(params.num_class, 1)) {
    throw InputError("the model to train further has the objective ", start_.objective, " and ",
                     start_.outputs(), " outputs, which the parameters and the labels must keep");
  }
  booster_.set_params(std::array{Setting{"device", param_text(params, "device")}});
  booster_.set_model(start_);
  // A column that no tree reads has lost its categories, and takes those of the data.
  Schema& schema = start_.schema;
  schema.blank = schema_in_use(start_).blank;
  for (int32_t column = 0; column < schema.columns; ++column) {
    if (schema.dictionary_size(column) > 0 || !schema.is_categorical(column))
      schema.blank[column] = false;
  }
  adopt_schema(data.schema, {true, data.is_sparse()}, start_);
  schema.blank.clear();
  for (const char* name : {"best_iteration", "best_score", kIntervalsAttribute})
    start_.attributes.erase(name);
}

GivenRows Continuation::with_margins(GivenRows rows) {
  const std::vector<double> given = exact_planes(rows.fields, "base_margin");
  const int64_t count = rows.features->rows();
  if (count == 0) return rows;
  const PredictOptions options{
      .kind = Predicted::kMargins, .strict_shape = true, .without_offsets = true};
  const std::vector<float> by_row =
      booster_
          .predict(*rows.features, given.empty() ? nullptr : rows.fields["base_margin"], options,
                   environment_)
          .values.to_host(0, count * start_.outputs());
  auto& [planes, table] = margins_.emplace_back(by_row.size(), Table());
  for (int64_t at = 0; at < std::ssize(planes); ++at) {
    planes[at] = by_row[at % count * start_.outputs() + at / count];
    if (!start_.offsets.empty())
      planes[at] += given.empty() ? start_.offsets[at / count] : given[at];
  }
  table = table_of_planes(planes, count);
  rows.fields["base_margin"] = &table;
  return rows;
}

Model Continuation::followed_by(Model more, std::span<Tree> others) const {
  Model model = start_;
  model.schema = more.schema;
  adopt_derivations(std::move(more.derivations), {more.trees, others}, model);
  const auto before = static_cast<int32_t>(model.trees.size());
  std::ranges::move(more.trees, back_inserter(model.trees));
  std::ranges::copy(more.tree_outputs, back_inserter(model.tree_outputs));
  if (!model.tree_weights.empty()) model.tree_weights.resize(model.trees.size(), 1);
  for (const int32_t end : std::span(more.round_starts).subspan(1))
    model.round_starts.push_back(before + end);
  return model;
}

}  // namespace hornbeam
