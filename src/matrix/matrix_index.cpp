#include "matrix/matrix_index.h"

#include <algorithm>
#include <utility>

#include "data/categories.h"
#include "ingest/occupied_columns.h"
#include "matrix/schema_edits.h"
#include "model/dictionary_document.h"

namespace hornbeam {
namespace {

constexpr size_t kNumbersPerBlock = 3;

void append_block(std::vector<int64_t>& numbers, const Block& block) {
  numbers.insert(numbers.end(), {block.offset, block.bytes, bits_as<int64_t>(block.checksum)});
}

Block block_from(std::span<const int64_t> numbers) {
  return {numbers[0], numbers[1], bits_as<uint64_t>(numbers[2])};
}

// A field is written as a page is, with its columns in place of the entries.
StoredPage counts_and_blocks(const Document& document) {
  std::span<const int64_t> numbers = document.integers("blocks");
  const std::span<const int64_t> shape = document.integers("shape");
  if (shape.size() != 2 || numbers.size() % kNumbersPerBlock != 0) {
    throw InputError("'shape' or 'blocks' has the wrong length");
  }
  StoredPage page{shape[0], shape[1]};
  for (; !numbers.empty(); numbers = numbers.subspan(kNumbersPerBlock)) {
    page.blocks.push_back(block_from(numbers));
  }
  return page;
}

Document blocks_document(int64_t rows, int64_t second_count, std::span<const Block> blocks) {
  Document::Integers numbers;
  for (const Block& block : blocks) append_block(numbers.values, block);
  Document document;
  document["shape"].value = Document::Integers{{rows, second_count}};
  document["blocks"].value = std::move(numbers);
  return document;
}

Document binning_document(const Binning& binning) {
  Document::Integers bins{.type = 'l'};
  Document::Integers storage{.type = 'i'};
  Document::Floats edges;
  bins.values.assign(binning.data_columns, 0);
  storage.values.assign(binning.data_columns, static_cast<int64_t>(Storage::kNone));
  for (int32_t place = 0; place < binning.schema.columns; ++place) {
    const BinnedColumn& column = binning.columns[place];
    bins.values[column.number] = column.bins;
    storage.values[column.number] = static_cast<int64_t>(column.storage);
    std::ranges::copy(binning.edges_of(place), std::back_inserter(edges));
  }
  Document document;
  document["max_bin"].value = int64_t{binning.max_bin};
  document["bins"].value = std::move(bins);
  document["storage"].value = std::move(storage);
  document["edges"].value = std::move(edges);
  return document;
}

ColumnBins column_bins_from(const Schema& schema, int32_t column, int32_t max_bin,
                            std::span<const float> edges) {
  const int64_t bins = std::ssize(edges);
  if (schema.is_categorical(column)) {
    const int64_t known = schema.dictionary_size(column);
    if (bins > kMostCategories || (known > 0 && bins != known)) {
      throw InputError(schema.describe(column), " has ", bins, " bins for its categories");
    }
    return {.categories = static_cast<int32_t>(bins)};
  }
  if (bins > bins_allowed(max_bin) || std::ranges::any_of(edges, is_missing) ||
      std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end()) {
    throw InputError("the bins of ", schema.describe(column), " are too many or do not ascend");
  }
  return {.edges = {edges.begin(), edges.end()}};
}

std::shared_ptr<const Binning> binning_from(const Document& document, const Schema& schema) {
  const int32_t max_bin = document.integer("max_bin", 2, kLargestMaxBin);
  const std::span<const int64_t> counts = document.integers("bins");
  const std::span<const int64_t> storage = document.integers("storage");
  if (std::ssize(counts) != schema.columns || storage.size() != counts.size()) {
    throw InputError("'bins' and 'storage' must have an entry for each column");
  }
  const Document::Floats all_edges = document.floats("edges");
  std::span<const float> edges = all_edges;
  std::vector<ColumnBins> bins;
  std::vector<int32_t> kept;
  std::vector<int64_t> kept_storage;
  for (int32_t column = 0; column < schema.columns; ++column) {
    if (counts[column] < 0 || counts[column] > std::ssize(edges)) {
      throw InputError("'edges' is too short for the bins");
    }
    const bool is_empty = counts[column] == 0 && !schema.is_categorical(column) &&
                          storage[column] == static_cast<int64_t>(Storage::kNone);
    if (is_empty && column > 0 && schema.columns >= kFewestColumnsToNarrow) continue;
    kept.push_back(column);
    kept_storage.push_back(storage[column]);
    bins.push_back(column_bins_from(schema, column, max_bin, edges.first(counts[column])));
    edges = edges.subspan(counts[column]);
    // The density only decides which columns are stored sparsely.
    if (storage[column] == static_cast<int64_t>(Storage::kSparse)) bins.back().density = 0x1p-20;
  }
  auto binning = std::make_shared<Binning>(schema_of_columns(schema, kept), max_bin, bins);
  binning->set_numbers(kept, schema.columns);
  const auto storage_of = [](const BinnedColumn& column) {
    return static_cast<int64_t>(column.storage);
  };
  if (!edges.empty() || !std::ranges::equal(binning->columns, kept_storage, {}, storage_of)) {
    throw InputError("'storage' or 'edges' does not suit the bins");
  }
  return binning;
}

Schema schema_from(const Document& document) {
  Schema schema{.columns = document.integer("columns", 0)};
  const int32_t columns = schema.columns;
  read_dictionaries(document.object("cats"), true, schema);
  schema = with_types(with_names(std::move(schema), document.texts("feature_names")),
                      document.texts("feature_types"));
  const std::span<const int64_t> blank = document.integers("blank");
  schema.blank.assign(blank.begin(), blank.end());
  if (schema.columns != columns || (!blank.empty() && std::ssize(blank) != columns)) {
    throw InputError("the lists of the schema must have an entry for each column");
  }
  if (std::ranges::any_of(schema.categories, has_repeated_values)) {
    throw InputError("a column has the same category twice");
  }
  return schema;
}

}  // namespace

std::string write_index(const MatrixIndex& index) {
  const Schema& schema = index.schema;
  Document document;
  document["columns"].value = int64_t{schema.columns};
  document["feature_names"].value = list_of<std::string>(schema.names);
  document["feature_types"].value = list_of<std::string>(schema.types);
  document["cats"] = dictionaries_document(schema);
  document["blank"].value = Document::Integers{{schema.blank.begin(), schema.blank.end()}, 'i'};
  document["sparse"].value = int64_t{index.sparse};
  if (index.binning) document["binning"] = binning_document(*index.binning);
  Document::List pages;
  for (const StoredPage& page : index.pages) {
    pages.push_back(blocks_document(page.rows, page.entries, page.blocks));
  }
  document["pages"].value = std::move(pages);
  Document& fields = document["fields"];
  for (const auto& [name, field] : index.fields) {
    fields[name] = blocks_document(field.rows, field.columns, {&field.block, 1});
  }
  return print_document(document, ModelFormat::kUbjson);
}

MatrixIndex read_index(std::string_view bytes) {
  const Document document = parse_document(bytes, ModelFormat::kUbjson);
  MatrixIndex index{schema_from(document), document.integer("sparse", 0, 1) == 1};
  if (document.has("binning")) {
    index.binning = binning_from(document.object("binning"), index.schema);
  }
  for (const Document& page : document.list("pages")) {
    index.pages.push_back(counts_and_blocks(page));
  }
  for (const auto& [name, field] : document.members("fields")) {
    const auto [rows, columns, blocks] = counts_and_blocks(field);
    if (blocks.size() != 1 || columns < 1 || columns > INT32_MAX) {
      throw InputError(name, " must have one block and at least one column");
    }
    index.fields[name] = {rows, static_cast<int32_t>(columns), blocks.front()};
  }
  return index;
}

}  // namespace hornbeam
