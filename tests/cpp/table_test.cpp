#include "data/table.h"

#include <gtest/gtest.h>

#include "data/column.h"
#include "data/schema_merger.h"
#include "ingest/conform.h"

namespace hornbeam {
namespace {

using Texts = std::vector<std::string>;
using Floats = std::vector<float>;

constexpr float kGap = -99;  // stands for a missing value in expectations

ColumnChunk chunk_of(const Floats& values, const Texts& dictionary = {}) {
  ColumnChunk chunk{.view = {.values = {values.data(), sizeof(float)}}, .rows = std::ssize(values)};
  if (!dictionary.empty()) chunk.dictionary = std::make_shared<Categories>(Categories{dictionary});
  return chunk;
}

Floats values_of(const Table& table, int32_t column) {
  Floats values;
  for (const Batch& batch : table.batches) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      const float value = batch.columns[column].at(row);
      values.push_back(is_missing(value) ? kGap : value);
    }
  }
  return values;
}

class TableTest : public testing::Test {
 protected:
  Table table() const {
    const std::vector<Column> columns{
        {.name = "size", .type = "float", .chunks = {chunk_of(one_), chunk_of(three_)}},
        {.name = "town",
         .type = "c",
         .chunks = {chunk_of(three_, {"Oslo", "Bern"}), chunk_of(one_, {"Bern", "Agra"})}}};
    return assemble_table(columns, 4, missing_value());
  }

 private:
  Floats one_{1};
  Floats three_{0, missing_value(), 1};
};

TEST_F(TableTest, ChunksBecomeBatchesWithOneDictionary) {
  const Table assembled = table();
  EXPECT_EQ(assembled.batches.size(), 3);
  EXPECT_EQ(assembled.schema.categories[1], (Categories{Texts{"Agra", "Bern", "Oslo"}}));
  EXPECT_EQ(values_of(assembled, 0), (Floats{1, 0, kGap, 1}));
  EXPECT_EQ(values_of(assembled, 1), (Floats{2, kGap, 1, 0}));
}

TEST_F(TableTest, ConformsColumnsAndCodesToAKnownSchema) {
  const Schema known{2, {"town", "size"}, {"c", "float"}, {{Texts{"Oslo", "Agra"}}, {}}};
  const Table conformed = conform(table(), known);
  EXPECT_EQ(conformed.schema, known);
  EXPECT_EQ(values_of(conformed, 0), (Floats{0, kGap, kGap, 1}));
  EXPECT_EQ(values_of(conformed, 1), (Floats{1, 0, kGap, 1}));
}

TEST(BatchTest, SliceMovesValuesAndValidityAlike) {
  const Floats values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const uint8_t validity[] = {0xff, 0b10};
  Batch batch = dense_batch(host_memory(), {values.data(), sizeof(float)}, 10, 1, 0, 7);
  batch.columns[0].validity = validity;
  EXPECT_EQ(values_of({.batches = {batch.slice(6, 4)}}, 0), (Floats{6, kGap, kGap, 9}));
}

TEST(BatchTest, UnsoundSparseRowsAreRefused) {
  const auto check = [](std::vector<int64_t> starts, std::vector<int32_t> columns) {
    const Batch batch{.rows = 2, .sparse = SparseView{starts.data(), columns.data()}};
    check_sparse_rows(batch, 3, std::ssize(columns));
  };
  EXPECT_NO_THROW(check({0, 2, 3}, {0, 2, 1}));
  EXPECT_THROW(check({0, 2, 4}, {0, 2, 1}), InputError);
  EXPECT_THROW(check({0, 2, 1}, {0, 2, 1}), InputError);
  EXPECT_THROW(check({0, 2, 3}, {2, 2, 1}), InputError);
  EXPECT_THROW(check({0, 2, 3}, {0, 3, 1}), InputError);
}

Schema merge_schemas(const Schema& first, const Schema& second) {
  SchemaMerger merger(first);
  merger.add(second);
  return std::move(merger).finish();
}

TEST(MergeSchemasTest, KeepsADictionaryThatAgreesAndSortsThoseThatDiffer) {
  const Schema first{2, {"a", "b"}, {"c", "c"}, {{Texts{"z", "y"}}, {Texts{"q", "p"}}}};
  const Schema second{2, {"b", "a"}, {"c", "c"}, {{Texts{"q", "p"}}, {Texts{"x"}}}};
  const Schema merged = merge_schemas(first, second);
  EXPECT_EQ(merged.names, first.names);
  EXPECT_EQ(merged.categories[0], (Categories{Texts{"x", "y", "z"}}));
  EXPECT_EQ(merged.categories[1], (Categories{Texts{"q", "p"}}));
}

TEST(MergeSchemasTest, ABlankColumnTakesTheOtherPartsKind) {
  const Schema blank{1, {"a"}, {"float"}, {}, {true}};
  const Schema text{1, {"a"}, {"c"}, {{Texts{"x"}}}};
  EXPECT_EQ(merge_schemas(blank, text), text);
  EXPECT_EQ(merge_schemas(text, blank), text);
  EXPECT_THROW(merge_schemas(text, {1, {"a"}, {"float"}}), InputError);
}

}  // namespace
}  // namespace hornbeam
