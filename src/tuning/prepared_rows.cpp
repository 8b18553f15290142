#include "tuning/prepared_rows.h"

#include <cmath>
#include <unordered_map>

#include "fit/duplicates.h"
#include "ingest/conform.h"
#include "matrix/matrix_export.h"
#include "train/objective.h"

namespace hornbeam {

namespace {

// Those that a matrix takes as they are, and checks.
FieldTables plain_fields(FieldTables fields, Task task) {
  for (const char* name : {"groups", "time", "qid", "group"}) fields.erase(name);
  if (task == Task::kRanking) fields.erase("weight");
  if (task == Task::kAft) fields.erase("label");
  return fields;
}

// A weight for each query, in the order in which they first appear, becomes one for each row.
void take_queries(const FieldTables& fields, Labels& labels) {
  if (fields.contains("qid")) labels.groups = exact_planes(fields, "qid");
  for (double query = 0; const double size : exact_planes(fields, "group")) {
    if (!(size >= 0 && size <= static_cast<double>(labels.rows)))
      throw InputError("a query cannot have ", size, " rows");
    labels.groups.resize(labels.groups.size() + static_cast<size_t>(size), query++);
  }
  if (labels.groups.empty()) throw InputError("ranking needs each row's query");
  if (std::ssize(labels.groups) != labels.rows) {
    throw InputError("the queries have ", labels.groups.size(), " rows, but the data has ",
                     labels.rows);
  }
  std::unordered_map<double, double> numbers;
  for (double& query : labels.groups) query = numbers.emplace(query, numbers.size()).first->second;
  labels.has_queries = true;
  if (labels.weights.empty()) return;
  const std::vector<double> given = std::exchange(labels.weights, std::vector<double>(labels.rows));
  const bool is_by_row = std::ssize(given) == labels.rows;
  if (!is_by_row && given.size() != numbers.size()) {
    throw InputError("weight has ", given.size(), " values, for ", numbers.size(), " queries of ",
                     labels.rows, " rows");
  }
  std::vector<double> of_queries(numbers.size(), -1);
  for (int64_t row = 0; row < labels.rows; ++row) {
    const auto query = static_cast<size_t>(labels.groups[row]);
    const double weight = labels.weights[row] = given[is_by_row ? row : query];
    const double before = std::exchange(of_queries[query], weight);
    if (!(weight >= 0) || (before >= 0 && before != weight)) {
      throw InputError("a query's rows must have one weight of 0 or more, but row ", row, " has ",
                       weight);
    }
  }
}

void take_bounds(Labels& labels) {
  if (labels.targets > 2)
    throw InputError("survival:aft takes a label of one or two columns, not ", labels.targets);
  const std::span<const double> last = labels.of_target(labels.targets - 1);
  labels.upper_bounds.assign(last.begin(), last.end());
  labels.values.resize(labels.rows);
  for (int64_t row = 0; labels.targets == 1 && row < labels.rows; ++row) {
    if (labels.values[row] < 0) labels.upper_bounds[row] = HUGE_VAL;
    labels.values[row] = std::abs(labels.values[row]);
  }
  labels.targets = 1;
}

Labels labels_from(FieldTables fields, int64_t rows, Task task, Scaling scaling) {
  const bool has_bounds = task == Task::kAft && fields.contains("label_lower_bound") &&
                          fields.contains("label_upper_bound");
  if (has_bounds) fields["label"] = fields["label_lower_bound"];
  Labels labels = Labels::from(fields, scaling);
  if (labels.rows != rows)
    throw InputError("label has ", labels.rows, " rows, but the data has ", rows);
  if (has_bounds) {
    labels.upper_bounds = exact_planes(fields, "label_upper_bound");
  } else if (task == Task::kAft) {
    take_bounds(labels);
  }
  if (task == Task::kRanking) take_queries(fields, labels);
  if (task != Task::kRanking && labels.groups.empty()) labels.groups = exact_planes(fields, "qid");
  if (!labels.groups.empty() && std::ssize(labels.groups) != rows)
    throw InputError("each row needs one qid");
  return labels;
}

Table as_read(const Table& table, const InputReader& inputs, const Schema* known, int threads) {
  const Table read = inputs.read(table, true, threads);
  return known == nullptr ? read : conform(read, *known, {true, read.is_sparse()});
}

}  // namespace

PreparedRows::PreparedRows(const GivenRows& given, const InputReader& inputs, const Params& params,
                           Scaling scaling, const Schema* known, const Environment& environment)
    : content(*Matrix::copy_of(as_read(*given.features, inputs, known, environment.threads),
                               plain_fields(given.fields, params.traits().task), environment)
                   ->content()),
      given_rows(numbers_below(content.fields.rows())),
      places(given_rows) {
  content.rows = move_copied_table(std::get<Table>(content.rows), host_memory());
  const Task task = params.traits().task;
  const std::unique_ptr<Backend> backend = make_backend(Device(), environment.threads);
  // Before any row is left out or moved, so that a message names the user's row.
  const auto check = [&](const MatrixFields& fields) {
    make_objective(params)->check({*backend, single_process()}, fields.on(host_memory()));
  };
  if (task != Task::kAft) check(content.fields);
  labels = labels_from(given.fields, content.fields.rows(), task, scaling);
  if (task == Task::kAft) check(fields_from(labels));
  if (labels.weights.empty() && !labels.has_queries) return;
  std::vector<int64_t> counting = given_rows;
  std::erase_if(counting, [&](int64_t row) { return static_cast<float>(labels.weight(row)) == 0; });
  if (labels.has_queries)
    std::ranges::stable_sort(counting, {}, [&](int64_t row) { return labels.groups[row]; });
  keep(counting, environment);
}

PreparedRows PreparedRows::of_rows(std::span<const int64_t> rows,
                                   const Environment& environment) const {
  PreparedRows part;
  part.content = *slice_rows(content, rows, environment)->content();
  part.labels = labels.of_rows(rows);
  part.given_rows.reserve(rows.size());
  for (const int64_t row : rows) part.given_rows.push_back(given_rows[row]);
  return part;
}

PreparedRows PreparedRows::followed_by(const PreparedRows& more,
                                       const Environment& environment) const {
  if (content.sparse != more.content.sparse) {
    throw InputError(
        "refit needs training data and an evaluation set that are both sparse or both dense");
  }
  Model widened{.schema = content.schema};
  widen_categories(widened, more.content.schema, more.content.match_rules());
  Table table{widened.schema, content.table().batches};
  std::ranges::copy(conform(more.content.table(), table.schema, more.content.match_rules()).batches,
                    back_inserter(table.batches));
  PreparedRows both = *this;
  both.content = *Matrix::copy_of(table, {}, environment)->content();
  both.labels = labels.followed_by(more.labels);
  both.given_rows.resize(both.labels.rows, -1);
  return both;
}

std::vector<Fold> PreparedRows::translated(std::span<const Fold> folds) const {
  const auto translate = [&](std::span<const int64_t> given) {
    std::vector<int64_t> rows;
    for (const int64_t row : given) {
      if (row < 0 || row >= std::ssize(places))
        throw InputError("a fold has row ", row, ", but there are ", places.size(), " rows");
      if (places[row] >= 0) rows.push_back(places[row]);
    }
    std::ranges::sort(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    if (rows.empty()) throw InputError("each fold needs rows to train on and rows to hold out");
    return rows;
  };
  std::vector<Fold> own;
  for (const Fold& fold : folds) {
    const auto& [training, held_out] =
        own.emplace_back(Fold{translate(fold.training), translate(fold.held_out)});
    for (const int64_t row : held_out) {
      if (!std::ranges::binary_search(training, row)) continue;
      throw InputError("fold ", own.size() - 1, " both trains on row ", given_rows[row],
                       " and holds it out");
    }
  }
  return own;
}

void PreparedRows::merge_duplicates(const Environment& environment) {
  std::vector<int64_t> originals = find_originals(content.table(), labels, environment.threads);
  bool has_any = false;
  for (int64_t row = 0; row < labels.rows; ++row) {
    for (const auto* planes : {&labels.groups, &labels.times, &labels.upper_bounds}) {
      if (!planes->empty() && (*planes)[row] != (*planes)[originals[row]]) originals[row] = row;
    }
    has_any = has_any || originals[row] != row;
  }
  if (!has_any) return;
  for (int64_t& place : places) place = place < 0 ? place : originals[place];
  std::vector<int64_t> kept;
  std::vector<double> weights(labels.rows);
  for (int64_t row = 0; row < labels.rows; ++row) {
    if (originals[row] == row) kept.push_back(row);
    weights[originals[row]] += labels.weight(row);
  }
  labels.weights = std::move(weights);
  keep(kept, environment);
}

std::vector<int64_t> PreparedRows::duplicates_of(const PreparedRows& others) const {
  Table both = others.content.table();
  const Table own = conform(content.table(), both.schema, content.match_rules());
  both.batches.insert(both.batches.end(), own.batches.begin(), own.batches.end());
  const std::vector<int64_t> originals = find_originals(both, others.labels.followed_by(labels));
  std::vector<int64_t> duplicates;
  for (int64_t row = 0; row < labels.rows; ++row) {
    if (originals[others.labels.rows + row] < others.labels.rows) duplicates.push_back(row);
  }
  return duplicates;
}

void PreparedRows::keep(std::span<const int64_t> rows, const Environment& environment) {
  if (std::ssize(rows) == labels.rows && std::ranges::is_sorted(rows)) return;
  std::vector<int64_t> new_places(labels.rows, -1);
  for (int64_t place = 0; const int64_t row : rows) new_places[row] = place++;
  PreparedRows kept = of_rows(rows, environment);
  kept.places = std::move(places);
  for (int64_t& place : kept.places) place = place < 0 ? place : new_places[place];
  *this = std::move(kept);
}

}  // namespace hornbeam
