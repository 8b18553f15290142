#include "matrix/matrix.h"

#include <algorithm>
#include <utility>

#include "base/caller.h"
#include "ingest/binner.h"
#include "ingest/store_rows.h"
#include "model/schema.h"
#include "params/params.h"
#include "predict/input_reader.h"

namespace hornbeam {
namespace {

bool has_other_ranks(const Environment& environment) {
  return environment.communicator().size() > 1;
}

// A rank's iterator may give no batch at all. Borrows the source.
BatchSource as_a_share(const BatchSource& source, const Environment& environment) {
  if (!has_other_ranks(environment)) return source;
  const auto read = [&source](bool first_pass, const BatchSource::Visit& visit) {
    bool visited = false;
    source.read(first_pass, [&](const Table& features, const FieldTables& fields) {
      visited = true;
      visit(features, fields);
    });
    if (!visited) visit({}, {});
  };
  return {read, source.may_change};
}

std::shared_ptr<const Binning> bins_for(Backend& backend, RowSource rows,
                                        const MatrixContent& content, int32_t max_bin,
                                        const Environment& environment) {
  const Buffer<float> weights = content.fields.row_weights(backend.arrays());
  Communicator& group = content.by_column ? single_process() : environment.communicator();
  if (group.size() > 1) rows.runs = content.fields.runs();
  return choose_bins({backend, group}, rows, weights.data(), max_bin);
}

// A reference has bins only for its own columns, so a matrix that takes them is split as it is.
bool is_split_by_column(bool is_asked, const Matrix* reference) {
  if (reference == nullptr) return is_asked;
  if (is_asked && !reference->content()->by_column) {
    throw InputError("data_split_mode is 1, but ref is not split by column");
  }
  return reference->content()->by_column;
}

// Collective. Comes before binning.
void agree_in_group(MatrixContent& content, bool has_reference, const Environment& environment) {
  if (!has_other_ranks(environment)) return;
  if (content.by_column) return join_columns(content, environment.communicator());
  if (!has_reference) agree_on_columns(content, environment);
}

// For a rank whose share of the columns is empty.
BinnedMatrix pages_without_columns(int64_t rows, int32_t max_bin, int64_t page_rows) {
  if (const Budget* budget = Budget::current()) page_rows = lesser(page_rows, budget->page_rows(1));
  BinnedMatrix matrix{
      std::make_shared<Binning>(Schema(), max_bin, std::span<const ColumnBins>()), {}, rows};
  for (int64_t first = 0; first < rows; first += page_rows) {
    matrix.pages.push_back({first, lesser(page_rows, rows - first)});
  }
  return matrix;
}

std::shared_ptr<const Binning> bins_of_reference(Matrix& reference, std::optional<int32_t> max_bin,
                                                 const Environment& environment) {
  reference.agree_with_ranks(environment);
  const std::shared_ptr<const MatrixContent> content = reference.content();
  std::shared_ptr<const Binning> binning = reference.binning();
  if (const Table* table = std::get_if<Table>(&content->rows)) {
    const int32_t bins = max_bin.value_or(binning ? binning->max_bin : Params().max_bin);
    const auto backend = make_backend(device_of(*table), environment.threads);
    return reference.binned_for(*content, *backend, bins, environment).binning;
  }
  if (max_bin && *max_bin != binning->max_bin) {
    throw InputError("max_bin is ", *max_bin, ", but ref was binned with ", binning->max_bin);
  }
  return binning;
}

bool same_columns_are_categorical(const Schema& first, const Schema& second) {
  for (int32_t column = 0; column < first.columns; ++column) {
    if (first.is_categorical(column) != second.is_categorical(column)) return false;
  }
  return true;
}

bool was_binned_as(const Binning& binning, const Schema& schema) {
  const auto kept = std::ranges::count_if(binning.columns, &BinnedColumn::categorical);
  return kept == std::ranges::count(schema.types, "c") &&
         std::ranges::all_of(binning.columns, [&](const BinnedColumn& column) {
           return column.categorical == schema.is_categorical(column.number);
         });
}

bool same_edges(const Binning& first, const Binning& second) {
  if (first.data_columns != second.data_columns) return false;
  for (int32_t column = 0; column < first.data_columns; ++column) {
    if (!std::ranges::equal(first.edges_by_number(column), second.edges_by_number(column))) {
      return false;
    }
  }
  return true;
}

bool same_codes(const Schema& known, const Schema& given) {
  const SchemaMatch match = match_schema(known, given);
  return match.is_identity() && match.by_value.empty();
}

// The bins are chosen from the rows unless `binning` has them.
BinnedMatrix pages_from(Backend& backend, const RowSource& rows, const MatrixContent& content,
                        int32_t max_bin, std::shared_ptr<const Binning> binning,
                        std::shared_ptr<BlockFile> cache, const Environment& environment) {
  if (content.by_column && content.schema.columns == 0) {
    return pages_without_columns(content.fields.rows(), binning ? binning->max_bin : max_bin,
                                 environment.page_rows);
  }
  if (!binning) binning = bins_for(backend, rows, content, max_bin, environment);
  content.paging.require_room_for(*binning);
  BinnedMatrix pages =
      bin_rows(backend, rows, std::move(binning), environment.page_rows, std::move(cache));
  backend.memory().synchronize();
  return pages;
}

}  // namespace

Paging paging_of(const Matrix* matrix) {
  return matrix == nullptr ? Paging() : matrix->content()->paging;
}

std::unique_ptr<Matrix> Matrix::copy_of(const Table& table, const FieldTables& fields,
                                        const Environment& environment) {
  FieldCollector collector(environment.threads);
  collector.add(fields, table.rows());
  MatrixFields checked = collector.replace_in(
      MatrixFields(table.rows()).in_runs(environment.row_runs), table.schema.columns);
  const std::unique_ptr<Backend> backend = make_backend(device_of(table), environment.threads);
  Table copy = copy_table(*backend, rows_of(table));
  backend->memory().synchronize();
  return std::make_unique<Matrix>(MatrixContent{.schema = table.schema,
                                                .sparse = table.is_sparse(),
                                                .rows = std::move(copy),
                                                .fields = std::move(checked),
                                                .by_column = environment.by_column});
}

std::unique_ptr<Matrix> Matrix::paged_copy_of(const BatchSource& source, const MemoryLimits& limits,
                                              const Environment& environment) {
  const Paging paging = Paging::within(limits);
  const BudgetScope scope(paging.budget);
  const std::shared_ptr<BlockFile> cache = paging.new_cache(environment);
  const BatchSource share = as_a_share(source, environment);
  const FirstPass first(share, environment.threads, [&](const Table& batch) {
    paging.require_room_for(batch, Params().max_bin);
  });
  // What training needs is known only once there are bins.
  paging.budget->require(0);
  const std::vector<StoredPage> pages =
      store_values(*cache, *make_backend(first.device(), environment.threads),
                   first.rows_following(first.schema()), first.is_sparse(), environment.page_rows);
  return std::make_unique<Matrix>(
      MatrixContent{.schema = first.schema(),
                    .sparse = first.is_sparse(),
                    .rows = map_values(cache, first.schema(), first.is_sparse(), pages),
                    .fields = first.fields().in_runs(environment.row_runs),
                    .paging = paging,
                    .by_column = environment.by_column});
}

std::unique_ptr<Matrix> Matrix::binned_from(const BatchSource& source,
                                            std::optional<int32_t> max_bin, Matrix* reference,
                                            const std::optional<MemoryLimits>& limits,
                                            const Environment& environment) {
  const Paging paging = limits ? Paging::within(*limits, paging_of(reference)) : Paging();
  const std::shared_ptr<const Binning> binning =
      reference == nullptr ? nullptr : bins_of_reference(*reference, max_bin, environment);
  const int32_t bins = max_bin.value_or(Params().max_bin);
  const BudgetScope scope(paging.budget);
  const std::shared_ptr<BlockFile> cache = paging.new_cache(environment);
  EarlySample early_sample = early_sample_for(bins, environment.threads);
  const auto inspect = [&](const Table& batch) {
    binning ? paging.require_room_for(*binning) : paging.require_room_for(batch, bins);
  };
  // Only an iterator's passes cost enough to be worth the sample's copy.
  const bool samples_early = source.may_change && !binning && !has_other_ranks(environment);
  const BatchSource share = as_a_share(source, environment);
  const FirstPass first(share, environment.threads, inspect,
                        samples_early ? &early_sample : nullptr);
  MatrixContent content{reference == nullptr ? first.schema() : reference->content()->schema,
                        first.is_sparse(), Table(), first.fields().in_runs(environment.row_runs),
                        paging};
  content.by_column = is_split_by_column(environment.by_column, reference);
  agree_in_group(content, reference != nullptr, environment);
  content.rows =
      pages_from(*make_backend(first.device(), environment.threads),
                 first.rows_following(content.schema), content, bins, binning, cache, environment);
  return std::make_unique<Matrix>(std::move(content));
}

std::unique_ptr<Matrix> Matrix::binned(std::optional<int32_t> max_bin, Matrix* reference,
                                       const Environment& environment) const {
  const std::shared_ptr<const MatrixContent> source = content();
  MatrixContent result = *source;
  result.by_column = is_split_by_column(source->by_column, reference);
  const std::shared_ptr<const Binning> wanted =
      reference == nullptr ? nullptr : bins_of_reference(*reference, max_bin, environment);
  if (const auto* pages = std::get_if<BinnedMatrix>(&source->rows)) {
    const Binning& given = *pages->binning;
    if (max_bin && *max_bin != given.max_bin) {
      throw InputError("max_bin is ", *max_bin, ", but the saved matrix was binned with ",
                       given.max_bin);
    }
    if (wanted &&
        !(same_edges(*wanted, given) && same_codes(reference->content()->schema, source->schema))) {
      throw InputError("the saved matrix was binned with other bins than ref has");
    }
    return std::make_unique<Matrix>(std::move(result));
  }

  const BudgetScope scope(source->paging.budget);
  const Table& table = std::get<Table>(source->rows);
  if (reference != nullptr) result.schema = reference->content()->schema;
  agree_in_group(result, reference != nullptr, environment);
  const Table conformed = conform(source->table(), result.schema, source->match_rules());
  result.rows = pages_from(*make_backend(device_of(table), environment.threads),
                           counted_rows_of(conformed), result, max_bin.value_or(Params().max_bin),
                           wanted, result.paging.new_cache(environment), environment);
  return std::make_unique<Matrix>(std::move(result));
}

Matrix::Matrix(MatrixContent content)
    : content_(std::make_shared<const MatrixContent>(std::move(content))) {
  if (const auto* pages = std::get_if<BinnedMatrix>(&content_->rows)) {
    binned_ = std::make_shared<const Binned>(Binned{.pages = *pages});
  }
}

std::shared_ptr<const MatrixContent> Matrix::content() const {
  const std::lock_guard lock(mutex_);
  return content_;
}

void Matrix::change(const std::function<void(MatrixContent&)>& edit) {
  // The edit runs unlocked, so it is redone if another thread's change came first.
  for (;;) {
    const std::shared_ptr<const MatrixContent> before = content();
    const auto after = std::make_shared<MatrixContent>(*before);
    after->share = nullptr;
    edit(*after);
    const std::lock_guard lock(mutex_);
    if (content_ == before) {
      content_ = after;
      return;
    }
  }
}

void Matrix::set_fields(const FieldTables& fields, const Environment& environment) {
  const BudgetScope scope(content()->paging.budget);
  FieldCollector collector(environment.threads);
  collector.add(fields, content()->fields.rows());
  change([&](MatrixContent& content) {
    content.fields = collector.replace_in(content.fields, content.schema.columns);
  });
}

void Matrix::set_feature_names(std::vector<std::string> names) {
  change([&](MatrixContent& content) {
    if (content.schema.columns == 0 && !names.empty()) throw InputError("there are no columns");
    content.schema = with_names(content.schema, names);
  });
}

void Matrix::set_feature_types(std::vector<std::string> types) {
  change([&](MatrixContent& content) {
    if (content.schema.columns == 0 && !types.empty()) throw InputError("there are no columns");
    Schema schema = with_types(content.schema, types);
    if (!content.has_raw_values() && !same_columns_are_categorical(schema, content.schema)) {
      throw InputError("feature_types cannot change which columns of a QuantileDMatrix are ",
                       "categorical: pass them when making it");
    }
    content.schema = std::move(schema);
  });
}

void Matrix::set_place_in_group(const Environment& environment) {
  change([&](MatrixContent& content) {
    content.fields = content.fields.in_runs(environment.row_runs);
    content.by_column = environment.by_column;
  });
}

void Matrix::agree_with_ranks(const Environment& environment) {
  const std::shared_ptr<Communicator> group =
      has_other_ranks(environment) ? environment.group : nullptr;
  const std::shared_ptr<const MatrixContent> before = content();
  const bool is_new =
      before->agreed_with.owner_before(group) || group.owner_before(before->agreed_with);
  const bool joins = group && before->by_column;
  if (!(joins ? group->any(is_new || !before->share) : is_new)) return;
  // Not through change(), which may repeat its edit on one rank alone.
  const auto after = std::make_shared<MatrixContent>(*before);
  after->agreed_with = group;
  after->share = nullptr;
  after->fields.set_among_ranks(group && !joins);
  if (joins || after->has_raw_values()) agree_in_group(*after, false, environment);
  const std::lock_guard lock(mutex_);
  if (content_ != before && group) throw Error("a matrix was changed while workers agreed on it");
  if (content_ == before) content_ = after;
}

BinnedMatrix Matrix::binned_for(const MatrixContent& content, Backend& backend, int32_t max_bin,
                                const Environment& environment) {
  const BudgetScope scope(content.paging.budget);
  const std::shared_ptr<const Binned> last = last_binned();
  const Binning* binning = last ? last->pages.binning.get() : nullptr;
  if (!content.has_raw_values()) {
    if (binning->max_bin != max_bin) {
      throw InputError("max_bin is ", max_bin, max_bin == kLargestMaxBin ? " (as for exact)" : "",
                       ", but the QuantileDMatrix was made with ", binning->max_bin,
                       ": give both the same max_bin, or use a DMatrix");
    }
    return remember_in(backend.memory(), *last);
  }

  Binned wanted{.weights = content.fields.floats("weight").planes,
                .query_starts = content.fields.query_starts(),
                .environment = {.group = environment.group, .page_rows = environment.page_rows}};
  if (last && binning->max_bin == max_bin && last->weights.data() == wanted.weights.data() &&
      last->query_starts.data() == wanted.query_starts.data() &&
      last->environment == wanted.environment && was_binned_as(*binning, content.schema)) {
    return remember_in(backend.memory(), *last);
  }
  // Binning reads the values up to three times, and their codes are a quarter of the size, so
  // values on the host are binned there. Under a budget, the device's own limit decides where pages
  // go.
  std::unique_ptr<Backend> on_host;
  if (std::get<Table>(content.rows).memory().is_host() && !content.paging.budget &&
      !backend.memory().is_host()) {
    on_host = make_backend(Device(), environment.threads);
  }
  const StoredRows readable = rows_for(content, backend.memory());
  RowSource rows = counted_rows_of(std::get<Table>(readable));
  rows.schema = content.schema;
  wanted.pages = pages_from(on_host ? *on_host : backend, rows, content, max_bin, nullptr,
                            content.paging.new_cache(environment), environment);
  return remember_in(backend.memory(), std::move(wanted));
}

StoredRows Matrix::rows_for(const MatrixContent& content, Memory& memory) {
  const Table* table = std::get_if<Table>(&content.rows);
  if (table == nullptr) return remember_in(memory, *last_binned());
  return table->memory().is_host() ? *table : move_copied_table(*table, memory);
}

std::shared_ptr<const Binning> Matrix::binning() const {
  const std::shared_ptr<const Binned> last = last_binned();
  return last ? last->pages.binning : nullptr;
}

std::shared_ptr<const Matrix::Binned> Matrix::last_binned() const {
  const std::lock_guard lock(mutex_);
  return binned_;
}

BinnedMatrix Matrix::remember_in(Memory& memory, Binned binned) {
  binned.pages = binned.pages.on(memory);
  memory.synchronize();  // another stream may be the next to read them
  const auto kept = std::make_shared<const Binned>(std::move(binned));
  const std::lock_guard lock(mutex_);
  binned_ = kept;
  return kept->pages;
}

void check_matrix_follows(const InputRules& rules, const Schema& model,
                          const MatrixContent& content) {
  refuse_rounded_values(rules, model, "a DMatrix");
  if (!rules.rounded.empty()) {
    warn(
        "the model has float64 thresholds, but a DMatrix holds float32, so a float64 value next to "
        "a threshold may go the other way: pass the array or frame itself, as to inplace_predict");
  }
  const auto* binned = std::get_if<BinnedMatrix>(&content.rows);
  if (binned == nullptr) return;
  if (content.sparse && rules.absent_is_zero && rules.missing != 0.0F) {
    throw InputError(
        "the model reads the absent entries of sparse data as zeros, but a ",
        "QuantileDMatrix has binned them as missing: use a DMatrix or inplace_predict");
  }
  for (int32_t column = 0; rules.missing && column < content.schema.columns; ++column) {
    if (content.schema.is_categorical(column)) continue;
    if (!std::ranges::binary_search(binned->binning->edges_by_number(column), *rules.missing))
      continue;
    throw InputError("the model reads ", *rules.missing,
                     " as missing, but the QuantileDMatrix has binned it as a value of ",
                     content.schema.describe(column),
                     ": make the matrix with missing=", *rules.missing);
  }
}

}  // namespace hornbeam
