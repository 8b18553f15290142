// Rows to train on, predict for or explain.
#pragma once

#include <bit>
#include <filesystem>
#include <functional>
#include <hornbeam/detail/communicator.hpp>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

namespace hornbeam::inline v1 {

// A missing value.
inline constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

// A view of the caller's numbers: floats, doubles, integers or booleans.
class Array {
 public:
  // Row-major, from a span or anything that gives one. A temporary container does not compile.
  template <class Range>
    requires requires(Range&& range) { std::span(std::forward<Range>(range)); }
  Array(Range&& range, std::int64_t columns = 1) {
    const std::span values(std::forward<Range>(range));
    const auto count = static_cast<std::int64_t>(values.size());
    if (columns < 1 || count % columns != 0) {
      throw Error(HORNBEAM_INVALID_INPUT, std::to_string(count) + " values do not make rows of " +
                                              std::to_string(columns) + " columns");
    }
    *this = Array(values.data(), count / columns, columns, columns, 1);
  }

  // Strides count elements.
  template <class Number>
  Array(const Number* values, std::int64_t rows, std::int64_t columns, std::int64_t row_stride,
        std::int64_t column_stride)
      : array_{values, rows, columns, row_stride, column_stride, type_of<Number>(), 0} {}

  // The same view, for an address in a GPU's memory.
  Array on_gpu() const {
    Array array = *this;
    array.array_.on_gpu = 1;
    return array;
  }

  const hornbeam_array* handle() const { return &array_; }

 private:
  template <class Number>
  static constexpr std::int32_t type_of() {
    static_assert(std::is_arithmetic_v<Number> && sizeof(Number) <= 8);
    if constexpr (std::is_floating_point_v<Number>) {
      return sizeof(Number) == 4 ? HORNBEAM_FLOAT32 : HORNBEAM_FLOAT64;
    } else {
      return HORNBEAM_INT8 + 2 * std::countr_zero(sizeof(Number)) + std::is_unsigned_v<Number>;
    }
  }

  hornbeam_array array_{};
};

// With one of the two lists of categories, the values are positions in it, and any other value is
// missing. Models match such categories by value.
struct Column {
  std::string name;
  Array values;
  std::vector<std::string> categories{};
  std::vector<std::int64_t> integer_categories{};
};

class Data;

// With `max_bin` or `reference`, only each value's bin is kept. With a limit, a cache directory or
// a reference that has either, the rows go to a cache on the disk. Neither changes the model.
struct StoreOptions {
  int max_bin = 0;                  // must equal the training parameter of that name
  const Data* reference = nullptr;  // the training data, whose bins this data takes
  std::int64_t memory_limit = 0;    // in bytes
  std::int64_t device_memory_limit = 0;
  std::filesystem::path cache_directory{};
  int threads = 0;  // 0: all cores
  // Makes these rows one rank's share. Every rank must then store, train on and evaluate its share
  // at the same point. It is borrowed, and by default the reference's.
  Communicator* communicator = nullptr;
  std::vector<RowRun> row_runs{};  // ascending; none: the shares follow in rank order
  // The share is all rows of some columns, as with `data_split_mode` in the C API.
  bool split_by_column = false;
};

// Rows with their names, labels and other fields. It is either a view, whose arrays must outlive it
// unchanged, or stored. Threads may share a const one.
class Data {
 public:
  // Gives a view of batch number `index`, or nothing after the last. Its arrays must last until the
  // next call. There are several passes, each counting up from 0, which must give the same rows.
  using Batches = std::function<std::optional<Data>(std::int64_t index)>;

  // These three make views. Values that equal `missing` are missing, as NaN always is.
  static Data from_dense(const Array& values, float missing = kMissing) {
    return make(hornbeam_data_from_dense, values.handle(), missing);
  }

  // Compressed sparse rows, whose absent entries are missing. Column numbers ascend within a row.
  static Data from_sparse(std::span<const std::int64_t> row_starts,
                          std::span<const std::int32_t> column_numbers, const Array& values,
                          std::int64_t columns, float missing = kMissing) {
    if (row_starts.empty() || std::ssize(column_numbers) != values.handle()->rows) {
      throw Error(HORNBEAM_INVALID_INPUT,
                  "sparse data needs at least one row start, and a column number for each value");
    }
    return make(hornbeam_data_from_sparse, row_starts.data(), column_numbers.data(),
                values.handle(), std::ssize(row_starts) - 1, columns, missing);
  }

  static Data from_columns(const std::vector<Column>& columns, float missing = kMissing) {
    std::vector<std::vector<const char*>> texts(columns.size());
    std::vector<hornbeam_column> plain(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::vector<std::int64_t>& integers = columns[i].integer_categories;
      texts[i] = detail::c_texts(columns[i].categories);
      plain[i] = {detail::c_text(columns[i].name), *columns[i].values.handle(),
                  texts[i].empty() ? nullptr : texts[i].data(),
                  integers.empty() ? nullptr : integers.data(), texts[i].size() + integers.size()};
    }
    return make(hornbeam_data_from_columns, plain.data(), plain.size(), missing);
  }

  // These three make stored data.
  Data store(const StoreOptions& options = {}) const {
    return make_stored(options, hornbeam_data_store, handle());
  }

  // Values that are not binned always go to a cache on the disk.
  static Data from_batches(const Batches& batches, const StoreOptions& options = {}) {
    const auto next = [](void* context, std::int64_t index, hornbeam_data** batch) {
      return detail::relay<const Batches>(context, [&](const Batches& source) {
        if (std::optional<Data> view = source(index)) {
          if (!view->data_) throw Error(HORNBEAM_INVALID_INPUT, "the batch has been moved from");
          *batch = view->data_.release();
        }
      });
    };
    return make_stored(options, hornbeam_data_from_batches, +next, const_cast<Batches*>(&batches));
  }

  static Data open(const std::filesystem::path& path, const StoreOptions& options = {}) {
    return make_stored(options, hornbeam_data_open, detail::c_text(detail::text_of(path)));
  }

  void save(const std::filesystem::path& path) const {
    detail::check(hornbeam_data_save(handle(), detail::c_text(detail::text_of(path))));
  }

  // `field` is "label", "weight", "base_margin", "group" (each query's size), "qid" (each row's
  // query), "label_lower_bound", "label_upper_bound" or "feature_weights". Stored data copies it.
  void set_field(const std::string& field, const Array& values) {
    detail::check(hornbeam_data_set_field(data_.get(), detail::c_text(field), values.handle()));
  }

  void set_names(const std::vector<std::string>& names) {
    detail::check(
        hornbeam_data_set_names(data_.get(), detail::c_texts(names).data(), names.size()));
  }

  // "c" for a column of category codes from 0, and "q" for a numeric one.
  void set_types(const std::vector<std::string>& types) {
    detail::check(
        hornbeam_data_set_types(data_.get(), detail::c_texts(types).data(), types.size()));
  }

  std::int64_t rows() const {
    std::int64_t count = 0;
    detail::check(hornbeam_data_shape(handle(), &count, nullptr));
    return count;
  }

  int columns() const {
    std::int32_t count = 0;
    detail::check(hornbeam_data_shape(handle(), nullptr, &count));
    return count;
  }

  const hornbeam_data* handle() const { return data_.get(); }

 private:
  explicit Data(detail::Owned<hornbeam_data> data) : data_(std::move(data)) {}

  template <class Function, class... Arguments>
  static Data make(Function function, Arguments... arguments) {
    return Data(detail::make<hornbeam_data>(function, arguments...));
  }

  template <class Function, class... Arguments>
  static Data make_stored(const StoreOptions& options, Function function, Arguments... arguments) {
    hornbeam_communicator group{};
    if (options.communicator != nullptr) group = detail::to_c(*options.communicator);
    const std::string cache_directory = detail::text_of(options.cache_directory);
    const hornbeam_store_options plain{
        .size = sizeof plain,
        .max_bin = options.max_bin,
        .threads = options.threads,
        .reference = detail::optional_handle(options.reference),
        .memory_limit = options.memory_limit,
        .device_memory_limit = options.device_memory_limit,
        .cache_directory = detail::c_text_or_null(cache_directory),
        .communicator = options.communicator != nullptr ? &group : nullptr,
        .row_runs = options.row_runs.data(),
        .row_run_count = options.row_runs.size(),
        .data_split_mode = options.split_by_column ? 1 : 0};
    return make(function, arguments..., &plain);
  }

  detail::Owned<hornbeam_data> data_;
};

}  // namespace hornbeam::inline v1
