#include "data/stored_page.h"

#include <gtest/gtest.h>

#include <string_view>

#include "backend/cpu/cpu_backend.h"
#include "base/checksum.h"
#include "ingest/copy.h"
#include "ingest/store_rows.h"
#include "matrix/matrix_index.h"
#include "stored_pages.h"

namespace hornbeam {
namespace {

TEST(Checksum, IsXxh64) {
  const auto of = [](std::string_view text) { return checksum(std::as_bytes(std::span(text))); };
  EXPECT_EQ(of(""), 0xef46db3751d8e999);
  EXPECT_EQ(of("abc"), 0x44bc2cf5ad770999);
  EXPECT_EQ(of("Pages are stored by column group, and every block has a checksum of its own...."),
            0x90fdea8a9f4115d1);
}

TEST_F(StoredPages, CodesThatNoColumnHasAreRefused) {
  const auto expect_refused = [&](auto& value, int64_t wrong) {
    const auto right = std::exchange(value, wrong);
    EXPECT_THROW(open(store()), InputError) << wrong;
    value = right;
  };
  dense[8] = 2;
  dense[64 * 8 + 1] = 1;
  EXPECT_NO_THROW(open(store()));
  expect_refused(dense[8], 3);
  expect_refused(dense[9], 1);
  expect_refused(dense[64 * 8], 45);
  expect_refused(row_starts[1], -1);
  expect_refused(row_starts[1], 4);
  expect_refused(cells[0], 1);
  expect_refused(cells[0], first_cell);
  expect_refused(cells[1], first_cell + 2);
  expect_refused(cells[2], binning->cells());
}

TEST_F(StoredPages, SizesAndPlacesThatDoNotFitAreRefused) {
  const StoredPage right = store();
  for (size_t number = 0; number < 2 + 3 * right.blocks.size(); ++number) {
    for (const int64_t change : {int64_t{1}, int64_t{64}, int64_t{-4096}, int64_t{1} << 62}) {
      StoredPage page = right;
      std::vector<int64_t*> numbers{&page.rows, &page.entries};
      for (Block& block : page.blocks) {
        numbers.insert(numbers.end(),
                       {&block.offset, &block.bytes, reinterpret_cast<int64_t*>(&block.checksum)});
      }
      *numbers[number] ^= change;
      EXPECT_THROW(open(page), FileError) << number << " " << change;
    }
  }
}

TEST_F(StoredPages, PackedRowsAreCutToTheLimitAndChecked) {
  constexpr int64_t kRows = 30'000;
  constexpr int32_t kColumns = 100;
  std::vector<float> planes(kRows * kColumns, missing_value());
  for (int64_t row = 0; row < kRows; ++row) planes[row % kColumns * kRows + row] = row;
  const StoredPage page = store_planes(*file, host_memory(), planes.data(), kRows, kColumns);
  file->flush();
  EXPECT_EQ(page.bytes(), 8 + 16 * kRows);
  int64_t row = 0;
  map_values(file, {.columns = kColumns}, false, {&page, 1})
      .for_each_batch([&](const Batch& batch) {
        EXPECT_LE(batch.rows * kColumns * 4, Budget::current()->share() / 2);
        for (int64_t i = 0; i < batch.rows; ++i, ++row) {
          ASSERT_EQ(batch.columns[row % kColumns].at(i), row);
          ASSERT_TRUE(is_missing(batch.columns[(row + 1) % kColumns].at(i)));
        }
      });
  EXPECT_EQ(row, kRows);
  EXPECT_THROW(check_contents(map_values(file, {.columns = kColumns - 1}, false, {&page, 1})),
               InputError);
}

TEST_F(StoredPages, AChangedIndexIsRefusedOrStillSound) {
  const std::string bytes = write_index({binning->schema, true, binning, {store()}});
  int refused = 0;
  for (size_t place = 0; place < bytes.size(); ++place) {
    std::string changed = bytes;
    changed[place] ^= static_cast<char>(1 << place % 8);
    try {
      const MatrixIndex index = read_index(changed);
      if (index.binning) check_contents(map_codes(file, index.binning, index.pages));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

TEST_F(StoredPages, LongRowsDoNotMakeLargePages) {
  constexpr int32_t kColumns = 5000;
  std::vector<int64_t> starts(200'000);
  std::vector<int32_t> columns;
  for (int row = 0; row < 400; ++row) {
    for (int32_t column = 0; column < kColumns; ++column) columns.push_back(column);
    starts.push_back(std::ssize(columns));
  }
  const float one = 1;
  const Table table{{.columns = kColumns},
                    {{.rows = std::ssize(starts) - 1,
                      .sparse = SparseView{starts.data(), columns.data(), {{&one}}}}}};
  const std::vector<StoredPage> pages = store_values(*file, *std::make_unique<cpu::CpuBackend>(1),
                                                     counted_rows_of(table), true, kMostPageRows);
  for (const StoredPage& page : pages) EXPECT_LE(page.bytes(), Budget::current()->share() / 2);
  const Table mapped = map_values(file, table.schema, true, pages);
  EXPECT_EQ(mapped.rows(), table.rows());
  EXPECT_EQ(count_entries(mapped), std::ssize(columns));
  EXPECT_LT(pages.size(), 20);
}

}  // namespace
}  // namespace hornbeam
