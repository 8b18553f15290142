#include "tuning/encoding.h"

#include <algorithm>
#include <utility>

#include "ingest/occupied_columns.h"
#include "model/combined_columns.h"
#include "train/model_setup.h"

namespace hornbeam {

Encoder::Encoder(const Examples& examples, std::span<const MatrixContent> evaluation_sets,
                 Encoding encoding, int32_t max_bin, Environment environment)
    : examples_(examples),
      encoding_(std::move(encoding)),
      max_bin_(max_bin),
      environment_(std::move(environment)) {
  for (const Feature& feature : encoding_.features)
    starts_.push_back(starts_.back() + feature->width());
  for (const MatrixContent& given : evaluation_sets) {
    evaluation_sets_.push_back(is_identity() ? given : looked_up(given));
  }
}

bool Encoder::is_identity() const {
  return encoding_.features.empty() && std::ssize(encoding_.columns) == examples_.schema().columns;
}

// The result has no names, so columns match by position.
MatrixContent Encoder::with_features(const MatrixContent& content,
                                     const Buffer<float>& planes) const {
  const Schema& known = examples_.schema();
  if (examples_.content.sparse) {
    Table table =
        with_only_columns({known, std::get<Table>(content.rows).batches}, encoding_.columns);
    return {table.schema, content.sparse, table, content.fields};
  }
  Schema schema{static_cast<int32_t>(encoding_.columns.size()) + starts_.back()};
  for (const int32_t column : encoding_.columns) {
    schema.types.emplace_back(known.is_categorical(column) ? "c" : "float");
    if (!known.categories.empty()) schema.categories.push_back(known.categories[column]);
  }
  schema.types.resize(schema.columns, "float");
  if (!known.categories.empty()) schema.categories.resize(schema.columns);

  const Batch added = view_planes(planes, content.fields.rows(), starts_.back());
  Table table{schema};
  int64_t first_row = 0;
  for (const Batch& batch : std::get<Table>(content.rows).batches) {
    Batch& joined = table.batches.emplace_back(added.slice(first_row, batch.rows));
    joined.owners.insert(joined.owners.end(), batch.owners.begin(), batch.owners.end());
    joined.columns.insert(joined.columns.begin(), encoding_.columns.size(), ColumnView{});
    std::ranges::transform(encoding_.columns, joined.columns.begin(),
                           [&](int32_t column) { return batch.columns[column]; });
    first_row += batch.rows;
  }
  return {schema, false, std::move(table), content.fields};
}

// One order serves all features. With several, trees could compare what two of them have seen, and
// so learn a row's own label.
MatrixContent Encoder::ordered_examples(const RowOrder& order) const {
  const int64_t rows = examples_.rows();
  const Buffer<float> planes(host_memory(), rows * starts_.back());
  Threads(environment_.threads).run(std::ssize(encoding_.features), [&](int64_t number, int) {
    encoding_.features[number]->write(order, planes.data() + rows * starts_[number]);
  });
  return with_features(examples_.content, planes);
}

MatrixContent Encoder::looked_up(const MatrixContent& given) const {
  MatrixContent content = given;
  const Table& table =
      content.rows.emplace<Table>(conform(given.table(), examples_.schema(), given.match_rules()));
  const int64_t rows = table.rows();
  const Buffer<float> planes(host_memory(), rows * starts_.back());
  Threads(environment_.threads).run(std::ssize(encoding_.features), [&](int64_t number, int) {
    Derivation derivation = encoding_.features[number]->derivation();
    const bool reads_texts = std::holds_alternative<WordTable>(derivation.rule);
    // Conforming has lost the texts that training did not have.
    if (reads_texts) {
      derivation.sources = {match_schema(examples_.schema(), given.schema, given.match_rules())
                                .position_of(derivation.sources.front())};
    }
    derive(derivation, reads_texts ? given.table() : table, planes.data() + rows * starts_[number]);
  });
  return with_features(content, planes);
}

FoldMatrices Encoder::matrices_for(const Fold& fold, const RowOrder& order) {
  if (!latest_.whole || reads_labels()) {
    const Matrix raw(is_identity() ? examples_.content : ordered_examples(order));
    latest_ = {raw.binned(max_bin_, nullptr, environment_)};
    for (const MatrixContent& content : evaluation_sets_) {
      latest_.watched.push_back(Matrix(content).binned({}, latest_.whole.get(), environment_));
    }
  }
  FoldMatrices matrices = latest_;
  matrices.training = matrices.whole;
  matrices.training_rows = fold.training;
  if (fold.held_out.empty()) return matrices;
  matrices.training = matrix_of_fold(*matrices.whole->content(), fold.training, environment_);
  matrices.watched = {matrix_of_fold(*matrices.whole->content(), fold.held_out, environment_)};
  matrices.held_out = fold.held_out;
  return matrices;
}

Params Encoder::encoded(const Params& params) const {
  if (is_identity()) return params;
  const auto kept = static_cast<int32_t>(encoding_.columns.size());
  SchemaMatch to_encoding{std::vector<int32_t>(examples_.schema().columns, -1)};
  for (int32_t place = 0; place < kept; ++place) {
    to_encoding.columns[encoding_.columns[place]] = place;
  }
  Params moved = params_for_data(params, to_encoding, kept + starts_.back());
  for (size_t number = 0; number < encoding_.features.size(); ++number) {
    for (int32_t plane = starts_[number]; plane < starts_[number + 1]; ++plane)
      allow_interactions(params, encoding_.features[number]->sources(), kept + plane, moved);
  }
  return moved;
}

void Encoder::decode(Model& model) const {
  const auto kept = static_cast<int32_t>(encoding_.columns.size());
  std::vector<bool> is_read(kept + starts_.back());
  for_each_split(model, [&](const TreeNode& node) { is_read[node.column] = true; });

  model.schema = examples_.schema();
  std::vector<int32_t> decoded = encoding_.columns;
  decoded.resize(is_read.size());
  int32_t next = model.schema.columns;
  for (size_t number = 0; number < encoding_.features.size(); ++number) {
    const int32_t first = kept + starts_[number];
    const int32_t end = kept + starts_[number + 1];
    if (std::count(is_read.begin() + first, is_read.begin() + end, true) == 0) continue;
    for (int32_t column = first; column < end; ++column) decoded[column] = next++;
    model.derivations.push_back(encoding_.features[number]->derivation());
  }
  for_each_split(model, [&](TreeNode& node) { node.column = decoded[node.column]; });
}

}  // namespace hornbeam
