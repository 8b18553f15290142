#include "capi/tables.h"

#include <cmath>

#include "capi/calls.h"
#include "data/categories.h"
#include "data/column.h"
#include "devices/foreign_memory.h"
#include "matrix/schema_edits.h"

namespace hornbeam::capi {
namespace {

static_assert(HORNBEAM_FLOAT32 == static_cast<int>(ValueType::kFloat32) &&
              HORNBEAM_INT8 == static_cast<int>(ValueType::kInt8) &&
              HORNBEAM_UINT64 == static_cast<int>(ValueType::kUInt64));

struct CheckedArray {
  Memory* memory = &host_memory();
  ArrayView first_column;
  int64_t column_stride = 0;  // in bytes
};

void check_shape(int64_t rows, int64_t columns, const std::string& name) {
  constexpr int64_t kMostRows = int64_t{1} << 48;
  if (rows < 0 || rows > kMostRows || columns < (rows > 0 ? 1 : 0) || columns > INT32_MAX) {
    throw InputError(name, " cannot have ", rows, " rows and ", columns, " columns");
  }
}

CheckedArray checked(const hornbeam_array& array, const std::string& name) {
  check_shape(array.rows, array.columns, name);
  if (array.type < HORNBEAM_FLOAT32 || array.type > HORNBEAM_UINT64) {
    throw InputError(name, " has the unknown type ", array.type);
  }
  const auto type = static_cast<ValueType>(array.type);
  const int64_t size = size_of(type);
  if (array.rows == 0) return {.first_column = {nullptr, size, type}};

  if (array.values == nullptr) throw InputError(name, " has rows, but its address is null");
  if (reinterpret_cast<uintptr_t>(array.values) % size != 0) {
    throw InputError(name, " is not aligned to the size of its values");
  }
  const bool row_major = array.row_stride == 0 && array.column_stride == 0;
  const int64_t row_stride = row_major ? array.columns : array.row_stride;
  const int64_t column_stride = row_major ? 1 : array.column_stride;
  const auto reach = [](double count, double stride) { return count * std::abs(stride); };
  if (reach(array.rows, row_stride) + reach(array.columns, column_stride) > 0x1p56) {
    throw InputError(name, " has a shape and strides that no memory can hold");
  }
  return {array.on_gpu != 0 ? &memory_of_foreign_array(array.values) : &host_memory(),
          {array.values, row_stride * size, type},
          column_stride * size};
}

CheckedArray checked_column(const hornbeam_array& array, const std::string& name) {
  if (array.rows > 0 && array.columns != 1) {
    throw InputError(name, " must have one column, not ", array.columns);
  }
  return checked(array, name);
}

// The indices themselves if they lie on the host, and otherwise a copy that `owners` keeps.
template <class Index>
const Index* readable(const Index* indices, int64_t count, Memory& memory,
                      std::vector<std::shared_ptr<const void>>& owners) {
  if (memory.is_host() || count == 0) return indices;
  if (&memory_of_foreign_array(indices) != &memory) {
    throw InputError("the sparse data's arrays must lie on one GPU");
  }
  const Buffer<Index> copy(host_memory(), count);
  memory.copy(copy.data(), indices, copy.bytes());
  owners.push_back(copy.owner());
  return copy.data();
}

}  // namespace

std::shared_ptr<const Categories> dictionary_of(const hornbeam_column& column,
                                                const std::string& name) {
  const bool has_texts = column.categories != nullptr;
  const bool has_integers = column.integer_categories != nullptr;
  if (!has_texts && !has_integers && column.category_count == 0) return nullptr;
  if (has_texts == has_integers) throw InputError(name, " needs exactly one list of categories");
  if (column.category_count > kMostCategories) {
    throw InputError(name, " has ", column.category_count, " categories; the limit is ",
                     kMostCategories);
  }
  const int64_t* integers = column.integer_categories;
  return std::make_shared<const Categories>(
      has_texts
          ? Categories{texts_from(column.categories, column.category_count, "categories")}
          : integer_categories({integers, integers + column.category_count}, ValueType::kInt64));
}

Table dense_table(const hornbeam_array& values, const std::string& name, float missing) {
  const CheckedArray array = checked(values, name);
  Table table{.schema = {.columns = static_cast<int32_t>(values.columns)}};
  if (values.rows > 0) {
    table.batches = {dense_batch(*array.memory, array.first_column, values.rows,
                                 table.schema.columns, array.column_stride, missing)};
  }
  return table;
}

Table sparse_table(const int64_t* row_starts, const int32_t* column_numbers,
                   const hornbeam_array& values, int64_t rows, int64_t columns, float missing) {
  check_shape(rows, columns, "the sparse data");
  const CheckedArray entries = checked_column(values, "values");
  if (values.rows > 1 && entries.first_column.stride != size_of(entries.first_column.type)) {
    throw InputError("the values of sparse data must be contiguous");
  }
  required(row_starts, "row_starts");
  if (values.rows > 0) required(column_numbers, "column_numbers");
  // Values that are not there have no address to tell the device by.
  Memory& memory = values.on_gpu != 0 ? memory_of_foreign_array(row_starts) : host_memory();
  if (values.rows > 0 && &memory != entries.memory) {
    throw InputError("the sparse data's arrays must lie on one GPU");
  }

  const ColumnView view{.values = entries.first_column, .missing = missing};
  Batch on_host{.rows = rows};
  on_host.sparse = {readable(row_starts, rows + 1, memory, on_host.owners),
                    readable(column_numbers, values.rows, memory, on_host.owners), view};
  const auto width = static_cast<int32_t>(columns);
  check_sparse_rows(on_host, width, values.rows);
  const Batch batch{
      .memory = &memory, .rows = rows, .sparse = SparseView{row_starts, column_numbers, view}};
  return {{.columns = width}, {batch}};
}

Table table_of_columns(std::span<const hornbeam_column> columns, float missing) {
  if (columns.empty()) throw InputError("the data has no columns");
  check_shape(0, std::ssize(columns), "the data");
  std::vector<Column> parts(columns.size());
  for (size_t position = 0; position < columns.size(); ++position) {
    const hornbeam_column& given = columns[position];
    Column& column = parts[position];
    column.name = text_from(given.name, "a column's name");
    const CheckedArray array = checked_column(given.values, column.describe());
    const auto dictionary = dictionary_of(given, column.describe());
    column.type = dictionary ? "c" : schema_type_of(array.first_column.type);
    column.memory = array.memory;
    column.chunks = {{{.values = array.first_column}, given.values.rows, dictionary}};
  }
  Table table = assemble_table(parts, columns.front().values.rows, missing);
  table.schema = with_names(table.schema, table.schema.names);  // refuses a repeated name
  return table;
}

}  // namespace hornbeam::capi
