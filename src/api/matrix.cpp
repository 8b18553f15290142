#include "api/matrix.h"

#include <utility>

#include "api/schema_edits.h"
#include "ingest/binner.h"
#include "params/params.h"

namespace hornbeam {
namespace {

// What one pass over the batches tells.
struct Survey {
  Schema schema;
  bool sparse = false;
  Device device;
  MatrixFields fields;
};

Survey survey_of(const BatchSource& source, int threads) {
  std::optional<Schema> schema;
  Survey survey;
  int64_t rows = 0;
  FieldCollector fields(threads);
  source(true, [&](const Table& table, const FieldTables& part) {
    fields.add(part, table.rows());
    // An empty frame's columns often have types that say nothing about the others'.
    if (rows == 0) {
      schema = table.schema;
      survey.sparse = table.is_sparse();
    } else if (table.rows() > 0) {
      if (table.is_sparse() != survey.sparse) {
        throw InputError("the batches must be all dense or all sparse, but that changes at row ",
                         rows);
      }
      if (table.schema != *schema) schema = merge_schemas(*schema, table.schema);
    }
    if (const Device device = device_of(table); device.is_cuda()) {
      if (survey.device.is_cuda() && survey.device != device) {
        throw InputError("the batches must lie on one GPU, but that changes at row ", rows);
      }
      survey.device = device;
    }
    rows += table.rows();
  });
  if (!schema) throw InputError("the iterator gave no batches");
  survey.schema = std::move(*schema);
  survey.fields = fields.replace_in(MatrixFields(rows), survey.schema.columns);
  return survey;
}

RowSource rows_following(const Schema& schema, const BatchSource& source, const Survey& survey) {
  const auto for_each_batch = [&](const std::function<void(const Batch&)>& visit) {
    source(false, [&](const Table& table, const FieldTables& /*fields*/) {
      if (table.rows() == 0) return;
      const Device device = device_of(table);
      if (table.is_sparse() != survey.sparse || (device.is_cuda() && device != survey.device)) {
        throw InputError("the iterator gave different batches on a later pass");
      }
      std::optional<Table> conformed;
      if (table.schema != schema) {
        conformed = conform(table, schema, {.allow_narrower = survey.sparse});
      }
      for (const Batch& batch : conformed ? conformed->batches : table.batches) visit(batch);
      if (device.is_cuda()) table.batches.front().memory->synchronize();
    });
  };
  return {schema, survey.fields.rows(), for_each_batch};
}

std::shared_ptr<const Binning> bins_for(Backend& backend, const RowSource& rows,
                                        const MatrixFields& fields, int32_t max_bin,
                                        const Environment& environment) {
  if (max_bin < 2 || max_bin > kLargestMaxBin) {
    throw InputError("max_bin must be from 2 to ", kLargestMaxBin, ", not ", max_bin);
  }
  const Buffer<float> weights = fields.row_weights(backend.arrays());
  return choose_bins({backend, environment.communicator()}, rows, weights.data(), max_bin);
}

std::shared_ptr<const Binning> bins_of_reference(Matrix& reference, std::optional<int32_t> max_bin,
                                                 const Environment& environment) {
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

}  // namespace

std::unique_ptr<Matrix> Matrix::copy_of(const Table& table, const FieldTables& fields,
                                        const Environment& environment) {
  FieldCollector collector(environment.threads);
  collector.add(fields, table.rows());
  MatrixFields checked = collector.replace_in(MatrixFields(table.rows()), table.schema.columns);
  const std::unique_ptr<Backend> backend = make_backend(device_of(table), environment.threads);
  Table copy = copy_table(*backend, rows_of(table));
  backend->memory().synchronize();
  return std::make_unique<Matrix>(
      MatrixContent{table.schema, table.is_sparse(), std::move(copy), std::move(checked)});
}

std::unique_ptr<Matrix> Matrix::binned_from(const BatchSource& source,
                                            std::optional<int32_t> max_bin, Matrix* reference,
                                            const Environment& environment) {
  const Survey survey = survey_of(source, environment.threads);
  const Schema schema = reference == nullptr ? survey.schema : reference->content()->schema;
  const RowSource rows = rows_following(schema, source, survey);
  const std::unique_ptr<Backend> backend = make_backend(survey.device, environment.threads);
  std::shared_ptr<const Binning> binning =
      reference == nullptr
          ? bins_for(*backend, rows, survey.fields, max_bin.value_or(Params().max_bin), environment)
          : bins_of_reference(*reference, max_bin, environment);
  BinnedMatrix pages = bin_rows(*backend, rows, std::move(binning), environment.page_rows);
  backend->memory().synchronize();
  return std::make_unique<Matrix>(
      MatrixContent{schema, survey.sparse, std::move(pages), survey.fields});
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
    edit(*after);
    const std::lock_guard lock(mutex_);
    if (content_ == before) {
      content_ = after;
      return;
    }
  }
}

void Matrix::set_fields(const FieldTables& fields, const Environment& environment) {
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

BinnedMatrix Matrix::binned_for(const MatrixContent& content, Backend& backend, int32_t max_bin,
                                const Environment& environment) {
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
      last->query_starts == wanted.query_starts && last->environment == wanted.environment &&
      same_columns_are_categorical(binning->schema, content.schema)) {
    return remember_in(backend.memory(), *last);
  }
  const StoredRows readable = rows_for(content, backend.memory());
  RowSource rows = rows_of(std::get<Table>(readable));
  rows.schema = content.schema;
  wanted.pages =
      bin_rows(backend, rows, bins_for(backend, rows, content.fields, max_bin, environment),
               environment.page_rows);
  return remember_in(backend.memory(), std::move(wanted));
}

StoredRows Matrix::rows_for(const MatrixContent& content, Memory& memory) {
  const Table* table = std::get_if<Table>(&content.rows);
  if (table == nullptr) return remember_in(memory, *last_binned());
  return device_of(*table).is_cuda() ? move_copied_table(*table, memory) : *table;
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
  const auto kept = std::make_shared<const Binned>(std::move(binned));
  const std::lock_guard lock(mutex_);
  binned_ = kept;
  return kept->pages;
}

}  // namespace hornbeam
