#include "tuning/prepared_rows.h"

#include <numeric>

#include "fit/duplicates.h"
#include "ingest/conform.h"
#include "matrix/matrix_export.h"
#include "train/objective.h"

namespace hornbeam {

PreparedRows::PreparedRows(const GivenRows& given, const InputReader& inputs, const Params& params,
                           const Environment& environment)
    : content(*Matrix::copy_of(inputs.read(*given.features, true), given.fields, environment)
                   ->content()),
      given_rows(content.fields.rows()) {
  content.rows = move_copied_table(std::get<Table>(content.rows), host_memory());
  const std::unique_ptr<Backend> backend = make_backend(Device(), environment.threads);
  // Before any row is left out, so that a message names the user's row.
  make_objective(params)->check({*backend, single_process()}, content.fields.on(host_memory()));
  labels = Labels::from(given.fields, params.traits().scaling);
  std::iota(given_rows.begin(), given_rows.end(), 0);
  std::vector<int64_t> counting = given_rows;
  std::erase_if(counting, [&](int64_t row) { return static_cast<float>(labels.weight(row)) == 0; });
  keep(counting, environment);
}

void PreparedRows::merge_duplicates(const Environment& environment) {
  const std::vector<int64_t> originals = find_originals(content.table(), labels);
  std::vector<int64_t> kept;
  std::vector<double> weights(labels.rows);
  for (int64_t row = 0; row < labels.rows; ++row) {
    if (originals[row] == row) kept.push_back(row);
    weights[originals[row]] += labels.weight(row);
  }
  if (std::ssize(kept) == labels.rows) return;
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
  if (std::ssize(rows) == labels.rows) return;
  content = *slice_rows(content, rows, environment)->content();
  labels = labels.of_rows(rows);
  for (size_t place = 0; place < rows.size(); ++place) given_rows[place] = given_rows[rows[place]];
  given_rows.resize(rows.size());
}

}  // namespace hornbeam
