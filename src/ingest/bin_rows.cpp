#include <algorithm>
#include <utility>

#include "ingest/binner.h"
#include "ingest/copy.h"
#include "ingest/occupied_columns.h"
#include "ingest/store_rows.h"

namespace hornbeam {
namespace {

SparseCodes join(Backend& backend, const std::vector<SparseCodes>& parts, int64_t rows) {
  if (parts.size() == 1 || parts.front().row_starts.empty()) return parts.front();
  int64_t entries = 0;
  for (const SparseCodes& part : parts) entries += part.cells.size();
  SparseCodes joined{{backend.memory(), rows + 1}, {backend.memory(), entries}};
  int64_t row = 0;
  int64_t entry = 0;
  for (const SparseCodes& part : parts) {
    entry += copy_sparse_codes(backend, part, joined.row_starts.data() + row, entry,
                               joined.cells.data());
    row += part.row_starts.size() - 1;
  }
  return joined;
}

RowSource in_places_of(const Binning& binning, const RowSource& source) {
  if (!binning.is_narrowed()) return source;
  std::vector<int32_t> numbers(binning.columns.size());
  std::ranges::transform(binning.columns, numbers.begin(), &BinnedColumn::number);
  return with_only_columns(source, numbers);
}

}  // namespace

BinnedMatrix bin_rows(Backend& backend, const RowSource& rows,
                      std::shared_ptr<const Binning> binning, int64_t page_rows,
                      std::shared_ptr<BlockFile> cache) {
  if (page_rows < 1 || page_rows > kMostPageRows) {
    throw InputError("a page must have from 1 to ", kMostPageRows, " rows, not ", page_rows);
  }
  const RowSource source = in_places_of(*binning, rows);
  if (const Budget* budget = Budget::current()) {
    if (!cache) cache = BlockFile::temporary(budget->limits().directory, 0);
    return map_codes(cache, binning, store_binned(*cache, backend, source, binning, page_rows));
  }
  BinnedMatrix matrix{std::move(binning), {}, source.rows};
  const auto binner = backend.make_binner(matrix.binning);
  std::vector<SparseCodes> sparse_parts;
  source.read(backend.memory(), [&](const Batch& batch, int64_t first_row) {
    for (int64_t done = 0; done < batch.rows;) {
      const int64_t row = first_row + done;
      const int64_t in_page = row % page_rows;
      if (in_page == 0) {
        Page& page = matrix.pages.emplace_back(Page{row, lesser(page_rows, source.rows - row)});
        page.dense = {backend.memory(), page.padded_rows() * matrix.binning->row_bytes};
      }
      Page& page = matrix.pages.back();
      const int64_t count = lesser(batch.rows - done, page.rows - in_page);
      sparse_parts.push_back(binner->bin(batch.slice(done, count), page.view(), in_page));
      done += count;
      if (in_page + count == page.rows) {
        const SparseCodes codes = join(backend, std::exchange(sparse_parts, {}), page.rows);
        page.row_starts = codes.row_starts;
        page.cells = codes.cells;
      }
    }
  });
  return matrix;
}

}  // namespace hornbeam
