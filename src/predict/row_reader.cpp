#include "predict/row_reader.h"

#include <algorithm>

#include "base/caller.h"
#include "compute/staging.h"
#include "ingest/conform.h"

namespace hornbeam {
namespace {

// Where the rows keep one of the data's columns, or -1.
int32_t place_in(Rows rows, int32_t position) {
  const auto* matrix = std::get_if<const BinnedMatrix*>(&rows);
  if (matrix == nullptr || position < 0) return position;
  const Binning& binning = *(*matrix)->binning;
  const int32_t place = binning.place_of(position);
  return place < binning.schema.columns ? place : -1;
}

void want_words(const WordColumns::Source& source, const MatchedRows& rows,
                std::span<const int32_t> columns, std::span<WantedColumn> wanted,
                std::vector<int32_t>& codes) {
  const int32_t position = rows.match.position_of(source.column);
  if (position < 0 || rows.given->is_blank(position) || rows.count() == 0) return;
  const Categories* texts = dictionary_of(*rows.given, position);
  if (texts == nullptr && rows.given->is_categorical(position) && !rows.given->categories.empty())
    return;
  if (texts == nullptr) throw InputError(source.description, " must be text, as in training");
  for (int64_t first = std::ssize(codes); const int32_t column : source.tree_columns) {
    wanted[std::ranges::find(columns, column) - columns.begin()] = {
        position, static_cast<int32_t>(texts->size()), first};
    first += texts->size();
  }
  std::ranges::copy(word_values(source.table, source.features, *texts), back_inserter(codes));
}

std::vector<int32_t> columns_to_read(const DerivedColumns& derived) {
  std::vector<int32_t> columns = derived.in_use().columns;
  if (!derived.words().sources().empty())
    std::ranges::copy(derived.in_use().derived, back_inserter(columns));
  return columns;
}

}  // namespace

int64_t MatchedRows::count() const {
  const auto* table = std::get_if<const Table*>(&rows);
  return table != nullptr ? (*table)->rows() : std::get<const BinnedMatrix*>(rows)->rows;
}

MatchedRows match_rows(const KnownSchema& known, Rows rows, const Schema& given, MatchRules rules) {
  MatchedRows matched{rows, match_schema(known, given, rules), &given};
  if (matched.match.by_value.empty()) return matched;
  if (const auto* table = std::get_if<const Table*>(&rows)) {
    matched.coded = std::make_shared<const Table>(Table{
        {.columns = given.columns}, with_known_codes((*table)->batches, known, matched.match)});
    matched.rows = matched.coded.get();
  } else {
    for (const auto [column, may_hold_codes] : matched.match.by_value) {
      if (known->is_blank(column)) continue;
      throw InputError("the categories of ", known->describe(column), " are matched by value, but ",
                       "this QuantileDMatrix keeps only bins of its numbers: give the column as ",
                       "categories, make the matrix with ref, or use a DMatrix");
    }
  }
  matched.match.by_value.clear();
  return matched;
}

RowReader::RowReader(ExplainKernels& kernels, const MatchedRows& rows,
                     std::span<const int32_t> columns, const WordColumns* words)
    : kernels_(kernels), rows_(rows.rows), count_(rows.count()) {
  std::vector<WantedColumn> wanted;
  std::vector<int32_t> known_codes;
  for (const int32_t column : columns) {
    if (column >= rows.match.size()) {
      wanted.push_back({-1});
      continue;
    }
    const std::span<const int32_t> codes = rows.match.codes_of(column);
    const int32_t position = place_in(rows_, rows.match.position_of(column));
    wanted.push_back({position, static_cast<int32_t>(codes.size()), std::ssize(known_codes)});
    known_codes.insert(known_codes.end(), codes.begin(), codes.end());
    if (position >= 0) positions_.push_back(position);
  }
  if (words != nullptr) {
    for (const auto& source : words->sources())
      want_words(source, rows, columns, wanted, known_codes);
  }
  std::ranges::sort(positions_);
  wanted_ = Buffer<WantedColumn>::from_host(kernels.memory(), wanted);
  known_codes_ = Buffer<int32_t>::from_host(kernels.memory(), known_codes);

  const auto* table = std::get_if<const Table*>(&rows_);
  if (table == nullptr || !(*table)->is_sparse() || positions_.empty()) return;
  std::vector<int32_t> index_of(positions_.back() + 1, -1);
  for (int32_t index = 0; index < std::ssize(wanted); ++index) {
    if (wanted[index].position >= 0) index_of[wanted[index].position] = index;
  }
  index_of_ = Buffer<int32_t>::from_host(kernels.memory(), index_of);
}

RowReader::RowReader(ExplainKernels& kernels, const MatchedRows& rows,
                     const DerivedColumns& derived)
    : RowReader(kernels, rows, columns_to_read(derived), &derived.words()) {
  require_raw_rows(rows_, derived.in_use());
  derived_ = &derived;
}

int64_t RowReader::run_length(int64_t row_bytes) const {
  auto [rows, bytes] = kernels_.best_run_size();
  if (const Budget* budget = Budget::current()) {
    bytes = lesser(bytes, budget->share(kernels_.memory()) / 4);
  }
  rows = clamped<int64_t>(bytes / greater<int64_t>(row_bytes, 1), 1, rows);
  if (rows > kExplainedLanes) rows -= rows % kExplainedLanes;
  return lesser(rows, count_);
}

void RowReader::for_each_run(Tiled<float> tiles, int64_t length,
                             const std::function<void(int64_t, int64_t)>& use) const {
  TileWriter writer{wanted_.data(),
                    wanted_.size(),
                    known_codes_.data(),
                    index_of_.data(),
                    static_cast<int32_t>(index_of_.size()),
                    tiles,
                    0};
  int64_t done = 0;
  // read(first, count) copies some of a batch's or a page's rows.
  const auto take = [&](int64_t rows, const std::function<void(int64_t, int64_t)>& read) {
    for (int64_t first = 0; first < rows;) {
      const int64_t count = lesser(rows - first, length - writer.first_row);
      read(first, count);
      first += count;
      writer.first_row += count;
      if (writer.first_row < length && done + writer.first_row < count_) continue;
      if (derived_ != nullptr) derived_->compute(kernels_.arrays(), tiles, writer.first_row);
      use(done, writer.first_row);
      done += std::exchange(writer.first_row, 0);
      poll_interrupt();
    }
  };
  if (const auto* matrix = std::get_if<const BinnedMatrix*>(&rows_)) {
    const PageParts parts = (*matrix)->binning->parts_holding(positions_);
    (*matrix)->for_each_page(parts, [&](size_t number) {
      const Page& page = (*matrix)->pages[number];
      take(page.rows, [&](int64_t first, int64_t count) {
        kernels_.read(writer, **matrix, page, parts, first, count);
      });
    });
    return;
  }
  std::get<const Table*>(rows_)->for_each_batch([&](const Batch& batch) {
    for_each_part_on(kernels_.memory(), batch, [&](const Batch& part, int64_t) {
      take(part.rows,
           [&](int64_t first, int64_t count) { kernels_.read(writer, part.slice(first, count)); });
    });
  });
}

void require_raw_rows(Rows rows, const ColumnsInUse& in_use) {
  if (in_use.derived.empty() || std::holds_alternative<const Table*>(rows)) return;
  throw InputError("the model has ", in_use.derived_kind,
                   ", which need the rows' own values, but a ",
                   "QuantileDMatrix keeps only their bins: use a DMatrix or inplace_predict");
}

}  // namespace hornbeam
