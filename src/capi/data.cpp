#include "capi/data.h"

#include <utility>

#include "capi/calls.h"
#include "capi/tables.h"
#include "matrix/matrix_file.h"
#include "model/schema.h"

namespace hornbeam::capi {
namespace {

std::unique_ptr<hornbeam_data> view_of(Table features, float missing) {
  return std::make_unique<hornbeam_data>(
      hornbeam_data{.features = std::move(features), .missing = missing});
}

std::optional<int64_t> limit_from(int64_t bytes, const char* name) {
  constexpr int64_t kLargest = int64_t{1} << 60;
  if (bytes < 0 || bytes >= kLargest) throw InputError(name, " cannot be ", bytes, " bytes");
  return bytes == 0 ? std::nullopt : std::optional(bytes);
}

// One way of storing rows, as the options ask for it.
class StoragePlan {
 public:
  explicit StoragePlan(const hornbeam_store_options* given) : options_(options_from(given)) {
    environment_.threads = options_.threads;
    if (options_.max_bin != 0) max_bin_ = options_.max_bin;
    if (options_.communicator != nullptr) environment_.group = group_from(*options_.communicator);
    if (options_.reference != nullptr) {
      const std::shared_ptr<Communicator>& group = options_.reference->environment.group;
      if (environment_.group && !is_same_group(environment_.group.get(), group.get())) {
        throw InputError("the reference was not stored with this communicator");
      }
      environment_.group = group;
      reference_ = options_.reference->matrix(options_.threads);
    }
    if (options_.data_split_mode != 0 && options_.data_split_mode != 1) {
      throw InputError("data_split_mode must be 0 or 1, not ", options_.data_split_mode);
    }
    environment_.by_column =
        options_.data_split_mode == 1 || (reference_ && reference_->content()->by_column);
    if (environment_.by_column && !environment_.group) {
      throw InputError("data that is split by column needs a communicator");
    }
    for (const auto& run : list_from(options_.row_runs, options_.row_run_count, "row_runs")) {
      if (!environment_.group) throw InputError("row_runs need a communicator");
      if (environment_.by_column) throw InputError("data that is split by column has no row_runs");
      environment_.row_runs.push_back({run.first_row, run.rows});
    }
  }

  std::unique_ptr<hornbeam_data> from_view(const hornbeam_data& view) const {
    if (!is_binned() && !is_paged()) {
      return finish(Matrix::copy_of(view.features, view.field_tables(), environment_));
    }
    const auto read = [&](bool /*first_pass*/, const BatchSource::Visit& visit) {
      visit(view.features, view.field_tables());
    };
    return from_source({.read = read, .may_change = false});
  }

  std::unique_ptr<hornbeam_data> from_source(const BatchSource& source) const {
    if (!is_binned()) return finish(Matrix::paged_copy_of(source, limits(), environment_));
    return finish(Matrix::binned_from(source, max_bin_, reference_.get(),
                                      is_paged() ? std::optional(limits()) : std::nullopt,
                                      environment_));
  }

  std::unique_ptr<hornbeam_data> from_file(const std::filesystem::path& path) const {
    std::unique_ptr<Matrix> saved = open_matrix(path, limits(), reference_.get(), environment_);
    saved->set_place_in_group(environment_);
    return finish(is_binned() ? saved->binned(max_bin_, reference_.get(), environment_)
                              : std::move(saved));
  }

 private:
  bool is_binned() const { return max_bin_ || reference_; }

  bool is_paged() const {
    return options_.memory_limit != 0 || options_.device_memory_limit != 0 ||
           options_.cache_directory != nullptr || paging_of(reference_.get()).budget;
  }

  MemoryLimits limits() const {
    std::filesystem::path directory =
        options_.cache_directory != nullptr
            ? std::filesystem::absolute(path_from(options_.cache_directory))
            : paging_of(reference_.get()).directory;
    if (directory.empty()) directory = std::filesystem::temp_directory_path();
    return {.host_bytes = limit_from(options_.memory_limit, "memory_limit"),
            .device_bytes = limit_from(options_.device_memory_limit, "device_memory_limit"),
            .directory = directory};
  }

  std::unique_ptr<hornbeam_data> finish(const std::shared_ptr<Matrix>& matrix) const {
    return std::make_unique<hornbeam_data>(
        hornbeam_data{.stored = matrix,
                      .environment = environment_,
                      .has_own_bins = !reference_ && !matrix->content()->has_raw_values()});
  }

  hornbeam_store_options options_;
  Environment environment_;
  std::optional<int32_t> max_bin_;
  std::shared_ptr<Matrix> reference_;
};

void read_batches(hornbeam_batch_callback next, void* context, const BatchSource::Visit& visit) {
  for (int64_t index = 0;; ++index) {
    std::unique_ptr<hornbeam_data> batch;
    call_back("batch", [&] {
      hornbeam_data* given = nullptr;
      const int code = next(context, index, &given);
      batch.reset(given);
      return code;
    });
    if (!batch) return;
    visit(required_view(batch.get(), "a batch").features, batch->field_tables());
  }
}

}  // namespace

const hornbeam_data& required_view(const hornbeam_data* data, const char* name) {
  if (required(data, name).stored) throw InputError(name, " must be a view, not stored data");
  return *data;
}

}  // namespace hornbeam::capi

using namespace hornbeam;
using namespace hornbeam::capi;

FieldTables hornbeam_data::field_tables() const {
  FieldTables tables;
  for (const auto& [name, table] : fields) tables[name] = &table;
  return tables;
}

std::shared_ptr<Matrix> hornbeam_data::matrix(int threads) const {
  if (stored) return stored;
  return Matrix::copy_of(features, field_tables(), {.threads = threads});
}

hornbeam_status hornbeam_data_from_dense(const hornbeam_array* values, float missing,
                                         hornbeam_data** data) {
  return made(data, [&] {
    return view_of(dense_table(required(values, "values"), "the data", missing), missing);
  });
}

hornbeam_status hornbeam_data_from_sparse(const int64_t* row_starts, const int32_t* column_numbers,
                                          const hornbeam_array* values, int64_t rows,
                                          int64_t columns, float missing, hornbeam_data** data) {
  return made(data, [&] {
    return view_of(sparse_table(row_starts, column_numbers, required(values, "values"), rows,
                                columns, missing),
                   missing);
  });
}

hornbeam_status hornbeam_data_from_columns(const hornbeam_column* columns, size_t count,
                                           float missing, hornbeam_data** data) {
  return made(data, [&] {
    return view_of(table_of_columns(list_from(columns, count, "columns"), missing), missing);
  });
}

hornbeam_status hornbeam_data_set_field(hornbeam_data* data, const char* field,
                                        const hornbeam_array* values) {
  return guarded([&] {
    hornbeam_data& target = required(data, "data");
    const std::string name = text_from(field, "field");
    Table table = dense_table(required(values, "values"), name);
    if (target.stored) return target.stored->set_fields({{name, &table}}, target.environment);
    // A view's values are checked when they are read, but a wrong name is refused now.
    const Table no_values;
    FieldCollector(1).add({{name, &no_values}}, 0);
    target.fields[name] = std::move(table);
  });
}

hornbeam_status hornbeam_data_set_names(hornbeam_data* data, const char* const* names,
                                        size_t count) {
  return guarded([&] {
    hornbeam_data& target = required(data, "data");
    std::vector<std::string> list = texts_from(names, count, "names");
    if (target.stored) return target.stored->set_feature_names(std::move(list));
    target.features.schema = with_names(target.features.schema, std::move(list));
  });
}

hornbeam_status hornbeam_data_set_types(hornbeam_data* data, const char* const* types,
                                        size_t count) {
  return guarded([&] {
    hornbeam_data& target = required(data, "data");
    std::vector<std::string> list = texts_from(types, count, "types");
    if (target.stored) return target.stored->set_feature_types(std::move(list));
    target.features.schema = with_types(target.features.schema, std::move(list));
    target.features.schema.blank.clear();
  });
}

hornbeam_status hornbeam_data_shape(const hornbeam_data* data, int64_t* rows, int32_t* columns) {
  return guarded([&] {
    const auto content = required(data, "data").stored ? data->stored->content() : nullptr;
    give_if_wanted(rows, content ? content->fields.rows() : data->features.rows());
    give_if_wanted(columns, (content ? content->schema : data->features.schema).columns);
  });
}

hornbeam_status hornbeam_data_store(const hornbeam_data* view,
                                    const hornbeam_store_options* options, hornbeam_data** data) {
  return made(data, [&] {
    const hornbeam_data& source = required_view(view, "the data to store");
    return StoragePlan(options).from_view(source);
  });
}

hornbeam_status hornbeam_data_from_batches(hornbeam_batch_callback next, void* context,
                                           const hornbeam_store_options* options,
                                           hornbeam_data** data) {
  return made(data, [&] {
    required(next, "the batch callback");
    const auto read = [&](bool /*first_pass*/, const BatchSource::Visit& visit) {
      read_batches(next, context, visit);
    };
    return StoragePlan(options).from_source({.read = read});
  });
}

hornbeam_status hornbeam_data_save(const hornbeam_data* data, const char* path) {
  return guarded([&] {
    const std::filesystem::path name = path_from(path);
    const std::shared_ptr<Matrix> matrix = required(data, "data").matrix(0);
    save_matrix(*matrix->content(), name, data->environment);
  });
}

hornbeam_status hornbeam_data_open(const char* path, const hornbeam_store_options* options,
                                   hornbeam_data** data) {
  return made(data, [&] { return StoragePlan(options).from_file(path_from(path)); });
}

void hornbeam_data_free(hornbeam_data* data) { delete data; }
