#include "matrix/matrix_agreement.h"

#include <algorithm>
#include <utility>

#include "data/schema_merger.h"
#include "matrix/matrix_index.h"

namespace hornbeam {
namespace {

// What a rank tells the others.
struct Shard {
  int rank;
  int64_t first_global_row;  // -1 if it has no rows
  Schema schema;
  bool sparse;
  std::vector<float> feature_weights;
};

// Those with rows, in the order of the whole data; or all, if none has any.
std::vector<Shard> gather_shards(const MatrixContent& content, Communicator& group) {
  const RowShare share(group, content.fields.rows(), content.fields.runs());
  const std::string index = write_index({content.schema, content.sparse});
  const std::vector<float> weights = content.fields.floats("feature_weights").planes.to_host();
  struct Heading {
    int64_t first_global_row;
    int64_t index_bytes;
    int64_t weights;
  };
  const Heading mine{share.rows() > 0 ? share.global_row(0) : -1, std::ssize(index),
                     std::ssize(weights)};
  const std::vector<Heading> headings = group.gather<Heading>({&mine, 1});
  const std::vector<char> indices = group.gather<char>(index);
  const std::vector<float> all_weights = group.gather<float>(weights);
  std::vector<Shard> shards;
  const char* next_index = indices.data();
  const float* next_weight = all_weights.data();
  for (int rank = 0; rank < group.size(); ++rank) {
    const Heading& heading = headings[rank];
    if (heading.first_global_row >= 0 || share.global_rows() == 0) {
      MatrixIndex read = read_index({next_index, next_index + heading.index_bytes});
      shards.push_back({rank, heading.first_global_row, std::move(read.schema), read.sparse,
                        std::vector(next_weight, next_weight + heading.weights)});
    }
    next_index += heading.index_bytes;
    next_weight += heading.weights;
  }
  std::ranges::stable_sort(shards, {}, &Shard::first_global_row);
  return shards;
}

Schema merged_schema(std::span<const Shard> shards) {
  const Shard& widest = *std::ranges::max_element(
      shards, {}, [](const Shard& shard) { return shard.schema.columns; });
  SchemaMerger merger(widest.schema);
  for (const Shard& shard : shards) {
    if (shard.first_global_row < 0) continue;
    try {
      if (shard.sparse && shard.schema.columns < widest.schema.columns) {
        match_schema(widest.schema, shard.schema, {.allow_narrower = true});
      } else {
        merger.add(shard.schema);
      }
    } catch (const InputError& error) {
      throw InputError("the columns of worker ", shard.rank, " differ from those of worker ",
                       widest.rank, ": ", error.what());
    }
  }
  return std::move(merger).finish();
}

Table rows_in_terms_of(const Schema& wanted, const MatrixContent& content) {
  const Table table = content.table();
  if (table.rows() == 0) return {wanted};
  return conform(table, wanted, content.match_rules());
}

void agree_on_feature_weights(std::span<const Shard> shards, MatrixContent& content, int threads) {
  const std::vector<float>& weights = shards.front().feature_weights;
  for (const Shard& shard : shards) {
    if (shard.feature_weights == weights) continue;
    throw InputError("workers ", shards.front().rank, " and ", shard.rank,
                     " have different feature_weights");
  }
  Table table{{.columns = 1}};
  if (!weights.empty()) {
    table.batches = {
        view_planes(Buffer<float>::from_host(host_memory(), weights), std::ssize(weights), 1)};
  }
  FieldCollector collector(threads);
  collector.add({{"feature_weights", &table}}, content.fields.rows());
  content.fields = collector.replace_in(content.fields, content.schema.columns);
}

}  // namespace

void agree_on_columns(MatrixContent& content, const Environment& environment) {
  const std::vector<Shard> shards = gather_shards(content, environment.communicator());
  Schema schema = merged_schema(shards);
  if (content.fields.rows() == 0) content.sparse = shards.front().sparse;
  if (schema != content.schema) content.rows = rows_in_terms_of(schema, content);
  content.schema = std::move(schema);
  agree_on_feature_weights(shards, content, environment.threads);
}

}  // namespace hornbeam
