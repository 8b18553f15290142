#include "data/arrow_import.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/caller.h"
#include "data/categories.h"

namespace hornbeam {
namespace {

// Calls a record's release callback when the last user lets go of it.
template <class Record>
std::shared_ptr<Record> make_record() {
  return {new Record{}, [](Record* record) {
            if (record->release != nullptr) record->release(record);
            delete record;
          }};
}

// Arrow's format letters, in the order of ValueType.
constexpr std::string_view kNumberFormats = "fgcCsSiIlL";

std::optional<ValueType> number_type(std::string_view format) {
  const size_t position = format.size() == 1 ? kNumberFormats.find(format) : std::string_view::npos;
  if (position == std::string_view::npos) return std::nullopt;
  return static_cast<ValueType>(position);
}

template <class T>
T read_unaligned(const void* array, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

template <class Offset>
std::vector<std::string> read_strings(const ArrowArray& array) {
  std::vector<std::string> strings;
  strings.reserve(array.length);
  const auto* text = static_cast<const char*>(array.buffers[2]);
  for (int64_t index = array.offset; index < array.offset + array.length; ++index) {
    strings.emplace_back(text + read_unaligned<Offset>(array.buffers[1], index),
                         text + read_unaligned<Offset>(array.buffers[1], index + 1));
  }
  return strings;
}

std::vector<int64_t> read_integers(const ArrowArray& array, ValueType type) {
  std::vector<int64_t> integers(array.length);
  for (int64_t index = 0; index < array.length; ++index) {
    integers[index] = with_type(type, [&](auto value) {
      return static_cast<int64_t>(
          read_unaligned<decltype(value)>(array.buffers[1], array.offset + index));
    });
  }
  return integers;
}

bool share_buffers(const ArrowArray& first, const ArrowArray& second) {
  return first.length == second.length && first.offset == second.offset &&
         std::equal(first.buffers, first.buffers + first.n_buffers, second.buffers);
}

class ColumnImporter {
 public:
  ColumnImporter(const ArrowSchema& schema, const std::string& name)
      : schema_(schema), format_(schema.format), column_{.name = name} {
    if (const auto type = number_type(format_)) {
      column_.type = schema.dictionary != nullptr ? "c" : schema_type_of(*type);
    } else if (format_ == "b" || format_ == "n") {
      column_.type = format_ == "b" ? "i" : "float";
    } else {
      throw InputError(column_.describe(), " has the unsupported Arrow format '", format_, "'");
    }
  }

  void add(const std::shared_ptr<ArrowArray>& array) {
    ColumnChunk chunk{.rows = array->length};
    if (array->length > 0) chunk.view = view_of(*array);
    if (schema_.dictionary != nullptr) chunk.dictionary = dictionary_of(*array->dictionary);
    column_.chunks.push_back(std::move(chunk));
    column_.owners.push_back(array);
  }

  Column finish() { return std::move(column_); }

 private:
  std::byte* allocate(int64_t bytes) {
    const std::shared_ptr<void> block = host_memory().allocate(bytes);
    column_.owners.push_back(block);
    return static_cast<std::byte*>(block.get());
  }

  ColumnView view_of(const ArrowArray& array) {
    static const float kMissing = missing_value();
    if (format_ == "n") return {.values = {.data = &kMissing}};
    ColumnView view{.values = format_ == "b" ? unpack_bits(array) : numbers_of(array)};
    if (array.null_count != 0) {
      view.validity = static_cast<const uint8_t*>(array.buffers[0]);
      view.first_bit = array.offset;
    }
    return view;
  }

  ArrayView numbers_of(const ArrowArray& array) {
    const ValueType type = number_type(format_).value();
    ArrayView view{array.buffers[1], size_of(type), type};
    view.data = view.address(array.offset);
    if (reinterpret_cast<uintptr_t>(view.data) % view.stride != 0) {
      const int64_t bytes = array.length * view.stride;
      view.data = std::memcpy(allocate(bytes), view.data, bytes);
    }
    return view;
  }

  ArrayView unpack_bits(const ArrowArray& array) {
    const auto* bits = static_cast<const std::byte*>(array.buffers[1]);
    std::byte* bytes = allocate(array.length);
    for (int64_t row = 0; row < array.length; ++row) {
      const int64_t bit = array.offset + row;
      bytes[row] = (bits[bit >> 3] >> (bit & 7)) & std::byte{1};
    }
    return {bytes, 1, ValueType::kUInt8};
  }

  // Chunks usually share one dictionary, which is then read once.
  std::shared_ptr<const Categories> dictionary_of(const ArrowArray& array) {
    if (last_dictionary_ != nullptr && share_buffers(array, *last_dictionary_)) {
      return column_.chunks.back().dictionary;
    }
    last_dictionary_ = &array;
    if (array.null_count > 0) throw InputError(column_.describe(), " has a null category");
    const std::string_view format = schema_.dictionary->format;
    if (format == "u" || format == "U") {
      return std::make_shared<Categories>(
          Categories{format == "u" ? read_strings<int32_t>(array) : read_strings<int64_t>(array)});
    }
    const auto type = number_type(format);
    if (!type || *type < ValueType::kInt8) {
      throw InputError(column_.describe(), " has categories of the unsupported Arrow format '",
                       format, "'");
    }
    return std::make_shared<Categories>(integer_categories(read_integers(array, *type), *type));
  }

  const ArrowSchema& schema_;
  std::string_view format_;
  Column column_;
  const ArrowArray* last_dictionary_ = nullptr;
};

}  // namespace

Column import_arrow_column(ArrowArrayStream& stream, const std::string& name) {
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* reason = stream.get_last_error(&stream);
    throw InputError("cannot read column '", name,
                     "': ", reason != nullptr ? reason : "no reason given");
  };
  const auto schema = make_record<ArrowSchema>();
  check(stream.get_schema(&stream, schema.get()));
  ColumnImporter importer(*schema, name);
  while (true) {
    poll_interrupt();
    const auto array = make_record<ArrowArray>();
    check(stream.get_next(&stream, array.get()));
    if (array->release == nullptr) return importer.finish();
    importer.add(array);
  }
}

}  // namespace hornbeam
