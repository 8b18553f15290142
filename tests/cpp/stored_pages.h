#pragma once

#include <gtest/gtest.h>

#include "base/budget.h"
#include "data/stored_page.h"

namespace hornbeam {

// Two rows of a byte column, a short column and 32 sparse ones, with checksums that hold.
class StoredPages : public testing::Test {
 protected:
  static std::shared_ptr<const Binning> make_binning() {
    std::vector<ColumnBins> bins(34, {.edges = {1, 2}, .density = 0.01});
    bins[0].density = 1;
    bins[1] = {.categories = 300};
    Schema schema{.columns = 34, .types = std::vector<std::string>(34, "q")};
    schema.types[1] = "c";
    return std::make_shared<const Binning>(schema, 256, bins);
  }

  StoredPage store() {
    const PageView view{2, 64, dense.data(), row_starts.data(), cells.data()};
    StoredPage page = store_codes(*file, *binning, host_memory(), view, 0, 2);
    file->flush();
    return page;
  }

  void open(const StoredPage& page) { check_contents(map_codes(file, binning, {&page, 1})); }

  BudgetScope scope{Budget::create({.host_bytes = 1})};
  os::File on_disk = open_private_file(testing::TempDir());
  std::shared_ptr<BlockFile> file =
      std::make_shared<BlockFile>(os::duplicate(on_disk.descriptor()), "the file", 1);
  std::shared_ptr<const Binning> binning = make_binning();
  uint32_t first_cell = binning->first_sparse_cell;
  std::vector<uint8_t> dense = std::vector<uint8_t>(64 * binning->row_bytes);
  std::vector<int64_t> row_starts{0, 2, 3};
  std::vector<uint32_t> cells{first_cell + 1, first_cell + 5, first_cell + 2};
};

}  // namespace hornbeam
