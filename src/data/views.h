#pragma once

#include <cstddef>

#include "base/portable.h"
#include "math/float_bits.h"

// Borrowed views of the user's arrays, readable on either device. Values are in native byte order
// and aligned to their size.
namespace hornbeam {

enum class ValueType : uint8_t {
  kFloat32,
  kFloat64,
  kInt8,
  kUInt8,  // also one-byte booleans
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
};

// Calls use(T()) with the C++ type that `type` stands for.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Use>
HB_PORTABLE auto with_type(ValueType type, Use use) {
  switch (type) {
    case ValueType::kFloat32:
      return use(float{});
    case ValueType::kFloat64:
      return use(double{});
    case ValueType::kInt8:
      return use(std::int8_t{});
    case ValueType::kUInt8:
      return use(uint8_t{});
    case ValueType::kInt16:
      return use(std::int16_t{});
    case ValueType::kUInt16:
      return use(uint16_t{});
    case ValueType::kInt32:
      return use(int32_t{});
    case ValueType::kUInt32:
      return use(uint32_t{});
    case ValueType::kInt64:
      return use(int64_t{});
    default:
      return use(uint64_t{});
  }
}

HB_PORTABLE int size_of(ValueType type) {
  return with_type(type, [](auto value) { return static_cast<int>(sizeof value); });
}

struct ArrayView {
  const void* data = nullptr;
  int64_t stride = 0;  // in bytes; may be negative or zero
  ValueType type = ValueType::kFloat32;

  HB_PORTABLE const std::byte* address(int64_t index) const {
    return static_cast<const std::byte*>(data) + index * stride;
  }

  template <class Result>
  HB_PORTABLE Result at(int64_t index) const {
    const std::byte* element = address(index);
    return with_type(type, [=](auto value) {
      return static_cast<Result>(*reinterpret_cast<const decltype(value)*>(element));
    });
  }
};

// One column of a dense array or a table.
struct ColumnView {
  ArrayView values;
  const uint8_t* validity = nullptr;  // Arrow's bitmap, in which 0 is null
  int64_t first_bit = 0;
  // Translates a dictionary's codes. Negative entries, and codes outside the table, are missing.
  const int32_t* recode = nullptr;
  int32_t recode_size = 0;
  float missing = __builtin_nanf("");  // counts as missing, as NaN always does

  HB_PORTABLE bool is_null(int64_t row) const {
    const int64_t bit = first_bit + row;
    return validity != nullptr && ((validity[bit >> 3] >> (bit & 7)) & 1) == 0;
  }

  // Takes a stored code through `recode`.
  HB_PORTABLE float recoded(float stored) const {
    // Compared as floats, because codes that were copied hold NaN where they are missing.
    if (!(stored >= 0 && stored < static_cast<float>(recode_size))) return missing_value();
    const int32_t code = recode[static_cast<int32_t>(stored)];
    return code >= 0 ? static_cast<float>(code) : missing_value();
  }

  // NaN where missing.
  HB_PORTABLE float at(int64_t row) const {
    if (is_null(row)) return missing_value();
    const auto value = values.at<float>(row);
    if (recode != nullptr) return recoded(value);
    return value == missing ? missing_value() : value;
  }

  // The same column without its first `row` rows.
  HB_PORTABLE ColumnView from_row(int64_t row) const {
    ColumnView rest = *this;
    rest.values.data = values.address(row);
    rest.first_bit += row;
    return rest;
  }
};

// Compressed sparse rows with contiguous arrays, whose columns ascend strictly within each row.
// Absent entries are missing.
struct SparseView {
  const int64_t* row_starts = nullptr;  // rows + 1 positions in the two arrays below
  const int32_t* columns = nullptr;
  ColumnView entries;

  HB_PORTABLE float at(int64_t row, int32_t column) const {
    int64_t low = row_starts[row];
    int64_t high = row_starts[row + 1];
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (columns[middle] == column) return entries.at(middle);
      if (columns[middle] < column) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return missing_value();
  }
};

}  // namespace hornbeam
