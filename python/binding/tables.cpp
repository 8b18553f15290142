#include "tables.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <limits>

#include "borrowed_array.h"
#include "data/arrow_import.h"
#include "data/categories.h"
#include "data/column.h"
#include "data/libsvm.h"
#include "data/precision.h"
#include "devices/environment.h"
#include "native_call.h"
#include "results.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace hornbeam {
namespace {

using Names = std::vector<std::string>;

int32_t checked_width(int64_t columns) {
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max();
  if (columns > kMost) throw InputError("the data has ", columns, " columns; the limit is ", kMost);
  return static_cast<int32_t>(columns);
}

Table dense_table(nb::handle values, float missing) {
  BorrowedArray array = borrow_array(values);
  Table table{.schema = {.columns = checked_width(array.columns)}};
  if (array.rows == 0) return table;
  table.batches.push_back(dense_batch(*array.memory, array.first_column, array.rows,
                                      table.schema.columns, array.column_stride, missing));
  table.batches.back().owners.push_back(std::move(array.owner));
  return table;
}

template <class Index>
const Index* contiguous_indices(const BorrowedArray& array, ValueType type) {
  if (array.first_column.type != type || array.first_column.stride != sizeof(Index)) {
    throw InputError("sparse indices must be contiguous ", 8 * sizeof(Index), "-bit integers");
  }
  return static_cast<const Index*>(array.first_column.data);
}

Table sparse_table(nb::handle row_starts, nb::handle column_numbers, nb::handle values,
                   int64_t columns, float missing, const Environment& environment) {
  const BorrowedArray starts = borrow_array(row_starts);
  const BorrowedArray numbers = borrow_array(column_numbers);
  const BorrowedArray entries = borrow_array(values);
  const SparseView view{contiguous_indices<int64_t>(starts, ValueType::kInt64),
                        contiguous_indices<int32_t>(numbers, ValueType::kInt32),
                        {.values = entries.first_column, .missing = missing}};
  Table table{.schema = {.columns = checked_width(columns)}};
  table.batches.push_back({.memory = starts.memory,
                           .rows = greater<int64_t>(starts.rows - 1, 0),
                           .sparse = view,
                           .owners = {starts.owner, numbers.owner, entries.owner}});
  if (!starts.memory->device().is_cuda()) {
    const NativeCall call;
    check_sparse_rows(table.batches[0], table.schema.columns, lesser(numbers.rows, entries.rows),
                      environment.threads);
  }
  return table;
}

Column array_column(const std::string& name, nb::handle values, nb::handle validity) {
  const BorrowedArray array = borrow_array(values);
  Column column{.name = name,
                .type = schema_type_of(array.first_column.type),
                .memory = array.memory,
                .chunks = {{.view = {.values = array.first_column}, .rows = array.rows}},
                .owners = {array.owner}};
  if (array.dimensions != 1) throw InputError(column.describe(), " is not one-dimensional");
  if (!validity.is_none()) {
    const BorrowedArray bits = borrow_array(validity);
    column.chunks[0].view.validity = static_cast<const uint8_t*>(bits.first_column.data);
    column.owners.push_back(bits.owner);
  }
  return column;
}

Column arrow_column(const std::string& name, const nb::capsule& stream) {
  return import_arrow_column(*static_cast<ArrowArrayStream*>(stream.data("arrow_array_stream")),
                             name);
}

// `values` is a list of strings, or an array of integers on the host.
void set_categories(Column& column, nb::handle values) {
  Categories categories;
  if (nb::isinstance<nb::list>(values)) {
    categories.values = nb::cast<Names>(values);
  } else {
    const BorrowedArray array = borrow_array(values);
    std::vector<int64_t> integers(array.rows);
    for (int64_t code = 0; code < array.rows; ++code) {
      integers[code] = array.first_column.at<int64_t>(code);
    }
    categories = integer_categories(std::move(integers), array.first_column.type);
  }
  const auto dictionary = std::make_shared<const Categories>(std::move(categories));
  for (ColumnChunk& chunk : column.chunks) chunk.dictionary = dictionary;
  column.type = "c";
}

Table table_of_columns(const std::vector<Column>& columns, int64_t rows, float missing) {
  const NativeCall call;
  return assemble_table(columns, rows, missing);
}

Table described(Table table, std::optional<Names> names, std::optional<Names> types) {
  Schema& schema = table.schema;
  if (names) schema.names = std::move(*names);
  if (types) {
    schema.types = std::move(*types);
    schema.blank.clear();
  }
  for (const Names* list : {&schema.names, &schema.types}) {
    if (!list->empty() && std::ssize(*list) != schema.columns) {
      throw InputError(list == &schema.names ? "feature_names" : "feature_types", " has ",
                       list->size(), " entries, but the data has ", schema.columns, " columns");
    }
  }
  for (int32_t column = 0; column < std::ssize(schema.categories); ++column) {
    if (!schema.is_categorical(column)) schema.categories[column] = {};
  }
  return table;
}

Names merged_columns(const Table& table) {
  Names names;
  for (const int32_t column : columns_merged_by_float32(table)) {
    names.push_back(table.schema.describe(column));
  }
  return names;
}

// None if there are no values.
template <class T>
nb::object optional_array(const std::vector<T>& values) {
  if (values.empty()) return nb::none();
  return nb::cast(nb::ndarray<nb::numpy, const T>(values.data(), {values.size()}),
                  nb::rv_policy::copy);
}

nb::tuple parse_libsvm(const nb::iterable& blocks, float missing, int first_index,
                       int32_t columns) {
  LibsvmParser parser({missing, first_index, columns});
  for (const nb::handle block : blocks) {
    const auto bytes = nb::cast<nb::bytes>(block);
    const std::string_view text(bytes.c_str(), bytes.size());
    const NativeCall call;
    parser.feed(text);
  }
  LibsvmData data = std::move(parser).finish();
  return nb::make_tuple(std::move(data.features), optional_array(data.labels),
                        optional_array(data.weights), optional_array(data.query_ids));
}

}  // namespace

void bind_tables(nb::module_& module) {
  bind_borrowed_arrays(module);

  nb::class_<Column>(module, "Column")
      .def_static("from_array", &array_column, "name"_a, "values"_a, "validity"_a = nb::none())
      .def_static("from_arrow", &arrow_column)
      .def("set_categories", &set_categories)
      .def_ro("name", &Column::name)
      .def_rw("type", &Column::type)
      .def_rw("sorts_categories", &Column::sorts_categories);

  with_schema(nb::class_<Table>(module, "Table"), [](const Table& self) { return &self; })
      .def_static("from_dense", &dense_table)
      .def_static("from_sparse", &sparse_table)
      .def_static("from_columns", &table_of_columns)
      .def("described", &described, "names"_a.none(), "types"_a.none())
      .def("columns_merged_by_float32", &merged_columns)
      .def_prop_ro("rows", &Table::rows);

  module.def("parse_libsvm", &parse_libsvm);
}

}  // namespace hornbeam
