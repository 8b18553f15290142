#include "data/libsvm.h"

#include <gtest/gtest.h>

#include <random>

namespace hornbeam {
namespace {

using Rows = std::vector<std::vector<std::pair<int32_t, float>>>;

LibsvmData parse(std::string_view text, LibsvmOptions options = {}, size_t block = 1000) {
  LibsvmParser parser(options);
  for (size_t first = 0; first < text.size(); first += block) {
    parser.feed(text.substr(first, block));
  }
  return std::move(parser).finish();
}

Rows rows_of(const LibsvmData& data) {
  const SparseView& view = data.features.batches.at(0).sparse.value();
  Rows rows(data.features.rows());
  for (size_t row = 0; row < rows.size(); ++row) {
    for (int64_t entry = view.row_starts[row]; entry < view.row_starts[row + 1]; ++entry) {
      rows[row].emplace_back(view.columns[entry], view.entries.at(entry));
    }
  }
  return rows;
}

std::string complaint(std::string_view text) {
  try {
    parse(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

constexpr std::string_view kEveryForm =
    "\xEF\xBB\xBF# a comment\r\n"
    "+1:0.5 qid:7 3:1.5\t1:-2e1 # unordered\r\n"
    "\n"
    "-1:2 qid:7\r"
    "  0.25:1 qid:9000000000 0:0 2 5:+.5 ";

TEST(LibsvmTest, ReadsEveryFormWhereverTheTextIsCut) {
  for (size_t block = 1; block <= kEveryForm.size(); ++block) {
    const LibsvmData data = parse(kEveryForm, {}, block);
    EXPECT_EQ(data.features.schema.columns, 6);
    EXPECT_EQ(rows_of(data), (Rows{{{1, -20}, {3, 1.5}}, {}, {{0, 0}, {2, 1}, {5, 0.5}}}));
    EXPECT_EQ(data.labels, (std::vector<double>{1, -1, 0.25}));
    EXPECT_EQ(data.weights, (std::vector<float>{0.5, 2, 1}));
    EXPECT_EQ(data.query_ids, (std::vector<int64_t>{7, 7, 9'000'000'000}));
  }
}

TEST(LibsvmTest, RenumbersAndTrimsColumns) {
  constexpr std::string_view kText = "0 1:1 4:2\n0 2:3";
  EXPECT_EQ(rows_of(parse(kText, {.first_index = -1})), (Rows{{{0, 1}, {3, 2}}, {{1, 3}}}));
  EXPECT_EQ(rows_of(parse("0 0:1", {.first_index = -1})), (Rows{{{0, 1}}}));
  EXPECT_EQ(rows_of(parse(kText, {.columns = 3})), (Rows{{{1, 1}}, {{2, 3}}}));
  EXPECT_EQ(parse(kText, {.columns = 9}).features.schema.columns, 9);
  EXPECT_THROW(parse("0 0:1", {.first_index = 1}), InputError);
}

TEST(LibsvmTest, FaultsNameTheLine) {
  EXPECT_EQ(complaint("1 1:1\r\n\r\nyes 1:1"), "line 3: the label 'yes' is not a number");
  EXPECT_EQ(complaint("1 1:1,5"), "line 1: the value '1,5' is not a number");
  EXPECT_EQ(complaint("1 1:"), "line 1: the value '' is not a number");
  EXPECT_EQ(complaint("1 -1:1"), "line 1: the index -1 is out of range");
  EXPECT_EQ(complaint("1 4294967296:1"), "line 1: the index '4294967296' is out of range");
  EXPECT_EQ(complaint("1 2:1 1:1 2:3"), "line 1: the index 2 appears twice");
  EXPECT_EQ(complaint("1 qid:1\n1"), "line 2: there is no qid, unlike in the lines before");
  EXPECT_EQ(complaint("1\n1:2"), "line 2: there is a weight, unlike in the lines before");
}

TEST(LibsvmTest, MutatedTextGivesSoundRowsOrAnInputError) {
  constexpr std::string_view kLetters = "0123456789:+-.eq #\n\r\t\xFF";
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text(kEveryForm);
    for (uint32_t edits = 1 + random() % 4; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 4,
                   kLetters[random() % kLetters.size()]);
    }
    LibsvmData data;
    try {
      data = parse(text, {.first_index = trial % 3 - 1, .columns = trial % 5 - 1}, 1 + trial % 50);
    } catch (const InputError&) {
      continue;
    }
    const Batch& batch = data.features.batches.at(0);
    check_sparse_rows(batch, data.features.schema.columns, batch.sparse->row_starts[batch.rows]);
    ASSERT_EQ(std::ssize(data.labels), batch.rows);
    ASSERT_TRUE(data.weights.empty() || data.weights.size() == data.labels.size());
    ASSERT_TRUE(data.query_ids.empty() || data.query_ids.size() == data.labels.size());
    ++accepted;
  }
  EXPECT_GT(accepted, 200);
}

}  // namespace
}  // namespace hornbeam
