#include "tuning/encoding.h"

#include <algorithm>
#include <utility>

#include "ingest/occupied_columns.h"
#include "matrix/matrix_export.h"
#include "train/model_setup.h"

namespace hornbeam {

Encoder::Encoder(const Examples& examples, const TargetStatistics& statistics,
                 std::span<const MatrixContent> evaluation_sets, Encoding encoding, int32_t max_bin,
                 Environment environment)
    : examples_(examples),
      statistics_(statistics),
      encoding_(std::move(encoding)),
      max_bin_(max_bin),
      environment_(std::move(environment)) {
  for (const auto& buckets : encoding_.bucketings) {
    starts_.push_back(starts_.back() + statistics.width(*buckets));
  }
  for (const MatrixContent& given : evaluation_sets) {
    evaluation_sets_.push_back(is_identity() ? given : looked_up(given));
  }
}

bool Encoder::is_identity() const {
  return encoding_.bucketings.empty() &&
         std::ssize(encoding_.columns) == examples_.schema().columns;
}

// The result has no names, so columns match by position.
MatrixContent Encoder::with_statistics(const MatrixContent& content,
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

MatrixContent Encoder::ordered_examples(const Fold& fold, RandomKey order_key) const {
  // One order serves all bucketings. With several, trees could compare what two of them have seen,
  // and so learn a row's own label.
  std::vector<int64_t> order = shuffled_rows(std::ssize(fold.training), order_key);
  for (int64_t& row : order) row = fold.training[row];
  const int64_t rows = examples_.rows();
  const Buffer<float> planes(host_memory(), rows * starts_.back());
  Threads(environment_.threads).run(std::ssize(encoding_.bucketings), [&](int64_t number, int) {
    statistics_.write_ordered(*encoding_.bucketings[number], order,
                              planes.data() + rows * starts_[number]);
  });
  return with_statistics(examples_.content, planes);
}

MatrixContent Encoder::looked_up(const MatrixContent& given) const {
  MatrixContent content = given;
  const Table& table =
      content.rows.emplace<Table>(conform(given.table(), examples_.schema(), given.match_rules()));
  const int64_t rows = table.rows();
  const Buffer<float> planes(host_memory(), rows * starts_.back());
  Threads(environment_.threads).run(std::ssize(encoding_.bucketings), [&](int64_t number, int) {
    const Derivation all = statistics_.derivation_of(*encoding_.bucketings[number]);
    const std::vector<float>& values = std::get<StatisticTable>(all.rule).values;
    const std::vector<int32_t> found = find_buckets(*encoding_.bucketings[number], table);
    for (int32_t value = 0; value < all.width(); ++value) {
      float* plane = planes.data() + rows * (starts_[number] + value);
      for (int64_t row = 0; row < rows; ++row) {
        plane[row] = values[int64_t{found[row]} * all.width() + value];
      }
    }
  });
  return with_statistics(content, planes);
}

FoldMatrices Encoder::matrices_for(const Fold& fold, RandomKey order_key) {
  if (!latest_.whole || !encoding_.bucketings.empty()) {
    const Matrix raw(is_identity() ? examples_.content : ordered_examples(fold, order_key));
    latest_ = {raw.binned(max_bin_, nullptr, environment_)};
    for (const MatrixContent& content : evaluation_sets_) {
      latest_.watched.push_back(Matrix(content).binned({}, latest_.whole.get(), environment_));
    }
  }
  FoldMatrices matrices = latest_;
  matrices.training = matrices.whole;
  if (fold.held_out.empty()) return matrices;
  matrices.training = slice_rows(*matrices.whole->content(), fold.training, environment_);
  matrices.watched = {slice_rows(*matrices.whole->content(), fold.held_out, environment_)};
  return matrices;
}

Params Encoder::encoded(const Params& params) const {
  if (is_identity()) return params;
  // An interaction constraint that allows all the sources of some statistics allows those too.
  const auto kept = static_cast<int32_t>(encoding_.columns.size());
  SchemaMatch to_encoding{std::vector<int32_t>(examples_.schema().columns, -1)};
  for (int32_t place = 0; place < kept; ++place) {
    to_encoding.columns[encoding_.columns[place]] = place;
  }
  Params moved = params_for_data(params, to_encoding, kept + starts_.back());
  for (size_t set = 0; set < params.interaction_constraints.size(); ++set) {
    const std::vector<int32_t>& allowed = params.interaction_constraints[set];
    const auto is_allowed = [&](const KeyPart& part) {
      return std::ranges::find(allowed, part.column) != allowed.end();
    };
    for (size_t number = 0; number < encoding_.bucketings.size(); ++number) {
      if (!std::ranges::all_of(encoding_.bucketings[number]->parts, is_allowed)) continue;
      for (int32_t plane = starts_[number]; plane < starts_[number + 1]; ++plane) {
        moved.interaction_constraints[set].push_back(kept + plane);
      }
    }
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
  for (size_t number = 0; number < encoding_.bucketings.size(); ++number) {
    const int32_t first = kept + starts_[number];
    const int32_t end = kept + starts_[number + 1];
    if (std::count(is_read.begin() + first, is_read.begin() + end, true) == 0) continue;
    for (int32_t column = first; column < end; ++column) decoded[column] = next++;
    model.derivations.push_back(statistics_.derivation_of(*encoding_.bucketings[number]));
  }
  for_each_split(model, [&](TreeNode& node) { node.column = decoded[node.column]; });
}

}  // namespace hornbeam
