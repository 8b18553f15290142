#include "matrix/matrix_file.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "base/checksum.h"
#include "base/files.h"
#include "ingest/store_rows.h"
#include "matrix/matrix_index.h"

namespace hornbeam {
namespace {

constexpr std::string_view kMatrixMagic = "HORNBEAM MATRIX\n";
constexpr std::string_view kXgboostMatrixMagic = "\x01\xab\xff\xff";
constexpr int64_t kMatrixVersion = 2;

struct MatrixHeader {
  std::array<char, kMatrixMagic.size()> magic;
  int64_t version;
};

// The file's last bytes. The index is written last, when the other blocks are known.
struct MatrixTrailer {
  Block index;
  std::array<int64_t, 4> zeros{};
  uint64_t checksum = 0;

  uint64_t expected_checksum() const {
    return hornbeam::checksum(std::as_bytes(std::span(this, 1)).first(sizeof *this - 8));
  }
};
static_assert(sizeof(MatrixTrailer) == BlockFile::kAlignment);

// Raw values are read back on the device where they lie.
std::vector<StoredPage> store_rows_of(BlockFile& file, const MatrixContent& content,
                                      const Environment& environment) {
  const Table* table = std::get_if<Table>(&content.rows);
  if (table == nullptr) {
    return store_pages(file, std::get<BinnedMatrix>(content.rows), environment.page_rows);
  }
  return store_values(file, *make_backend(device_of(*table), environment.threads),
                      counted_rows_of(*table), content.sparse, environment.page_rows);
}

void map_rows(const std::shared_ptr<const BlockFile>& file, std::shared_ptr<const Binning> binning,
              std::span<const StoredPage> pages, MatrixContent& content) {
  if (binning) {
    content.rows = map_codes(file, std::move(binning), pages);
  } else {
    content.rows = map_values(file, content.schema, content.sparse, pages);
  }
}

template <class T>
StoredField store_field(BlockFile& file, const Buffer<T>& values, int64_t rows, int32_t columns) {
  return {rows, columns, file.append(values.memory(), values.data(), values.bytes())};
}

void write_matrix(BlockFile& file, const MatrixContent& content, const Environment& environment) {
  MatrixHeader header{.version = kMatrixVersion};
  std::ranges::copy(kMatrixMagic, header.magic.begin());
  file.append(host_memory(), &header, sizeof header);

  MatrixIndex index{content.schema, content.sparse};
  if (const auto* pages = std::get_if<BinnedMatrix>(&content.rows)) index.binning = pages->binning;
  index.pages = store_rows_of(file, content, environment);
  for (const auto& [name, field] : content.fields.all_floats()) {
    index.fields[name] = store_field(file, field.planes, field.rows, field.columns);
  }
  if (const Buffer<int64_t> sizes = content.fields.query_sizes(); !sizes.empty()) {
    index.fields["group"] = store_field(file, sizes, sizes.size(), 1);
  }
  const std::string bytes = write_index(index);
  MatrixTrailer trailer{file.append(host_memory(), bytes.data(), std::ssize(bytes))};
  trailer.checksum = trailer.expected_checksum();
  file.append_padding();
  file.append(host_memory(), &trailer, sizeof trailer);
  file.flush();
}

std::string first_bytes_of(const std::filesystem::path& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return {};
  std::string start(kMatrixMagic.size(), '\0');
  start.resize(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return start;
}

std::string index_bytes(const BlockFile& file, const std::filesystem::path& path) {
  MatrixHeader header{};
  file.read(0, &header, sizeof header);
  const std::string_view magic(header.magic.data(), header.magic.size());
  if (magic.starts_with(kXgboostMatrixMagic)) {
    throw FileError(text_of(path), " is one of XGBoost's binary matrices (.buffer), which only ",
                    "XGBoost reads: make the matrix from its data again");
  }
  if (magic != kMatrixMagic) file.refuse_damage("it does not start as a saved matrix does");
  if (header.version < 1 || header.version > kMatrixVersion) {
    throw FileError(text_of(path), " has format version ", header.version,
                    ", but this release reads only versions 1 to ", kMatrixVersion);
  }
  MatrixTrailer trailer;
  file.read(greater<int64_t>(0, file.size() - int64_t{sizeof trailer}), &trailer, sizeof trailer);
  if (trailer.checksum != trailer.expected_checksum()) {
    file.refuse_damage("it has been cut short, or its end has been changed");
  }
  file.check_place(trailer.index);
  file.verify(trailer.index);
  std::string bytes(trailer.index.bytes, '\0');
  file.read(trailer.index.offset, bytes.data(), trailer.index.bytes);
  return bytes;
}

// Copies them, with the checks that any other fields get.
MatrixFields read_fields(const std::shared_ptr<const BlockFile>& file, const MatrixIndex& index,
                         int64_t rows, int threads) {
  const BudgetScope scope(Budget::current()->shared_from_this(), rows);
  FieldCollector collector(threads);
  for (const auto& [name, field] : index.fields) {
    const ValueType type = name == "group" ? ValueType::kInt64 : ValueType::kFloat32;
    const int64_t row_bytes = int64_t{field.columns} * size_of(type);
    if (field.rows < 1 || field.block.bytes % row_bytes != 0 ||
        field.block.bytes / row_bytes != field.rows) {
      throw InputError("the size of ", name, " does not match its shape");
    }
    const MappedBlocks mapped(file, file->map(), {field.block});
    mapped.load({.sparse = true});
    const Buffer<std::byte> values = mapped.array<std::byte>(0, field.block.bytes);
    const Table table{{.columns = field.columns},
                      {dense_batch(host_memory(), {values.data(), size_of(type), type}, field.rows,
                                   field.columns, field.rows * size_of(type), missing_value())}};
    collector.add({{name, &table}}, rows);
  }
  return collector.replace_in(MatrixFields(rows), index.schema.columns);
}

}  // namespace

void save_matrix(const MatrixContent& content, const std::filesystem::path& path,
                 const Environment& environment) {
  // A budget is what gives pages their size.
  const BudgetScope scope(content.paging.budget
                              ? content.paging.budget
                              : Budget::create({.directory = path.parent_path()}));
  replace_file(path, [&](int descriptor) {
    BlockFile file(os::duplicate(descriptor), text_of(path), environment.threads);
    write_matrix(file, content, environment);
  });
}

bool is_matrix_file(const std::filesystem::path& path) {
  const std::string start = first_bytes_of(path);
  return start == kMatrixMagic || start.starts_with(kXgboostMatrixMagic);
}

std::unique_ptr<Matrix> open_matrix(const std::filesystem::path& path, const MemoryLimits& limits,
                                    const Matrix* reference, const Environment& environment) {
  MatrixContent content;
  content.paging = Paging::within(limits, paging_of(reference));
  const BudgetScope scope(content.paging.budget);
  std::shared_ptr<const BlockFile> file = BlockFile::open(path, environment.threads);
  MatrixIndex index;
  const auto as_damage = [&](const auto& read) {
    try {
      read();
    } catch (const InputError& error) {
      file->refuse_damage(error.what());
    }
  };
  as_damage([&] { index = read_index(index_bytes(*file, path)); });
  if (index.binning) content.paging.require_room_for(*index.binning);
  // No check could keep up with a file that is overwritten while kernels read it.
  if (!file->is_read_only()) {
    const std::shared_ptr<BlockFile> copy = content.paging.new_cache(environment);
    copy->append_copy_of(*file);
    file = copy;
  }
  content.schema = index.schema;
  content.sparse = index.sparse;
  as_damage([&] {
    map_rows(file, index.binning, index.pages, content);
    std::visit([](const auto& rows) { check_contents(rows); }, content.rows);
    int64_t rows = 0;
    for (const StoredPage& page : index.pages) rows += page.rows;
    content.fields = read_fields(file, index, rows, environment.threads);
  });
  if (!std::ranges::all_of(index.pages, [&](const StoredPage& page) {
        return suits_budget(page, environment.page_rows);
      })) {
    const std::shared_ptr<BlockFile> cache = content.paging.new_cache(environment);
    map_rows(cache, index.binning, store_rows_of(*cache, content, environment), content);
  }
  return std::make_unique<Matrix>(std::move(content));
}

}  // namespace hornbeam
