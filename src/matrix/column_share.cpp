// What ranks agree on when each holds all rows of some columns.
#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "matrix/matrix.h"
#include "matrix/matrix_index.h"

namespace hornbeam {
namespace {

// Fields are read and sent in pieces of this many values, so that a budget holds.
constexpr int64_t kFieldPiece = int64_t{1} << 17;

// Returns the number of rows. A rank that passes -1 has no say.
int64_t agree_on_rows(Communicator& group, int64_t rows) {
  const int64_t most = group.max_of(rows);
  if (!group.any(rows >= 0 && rows != most)) return greater<int64_t>(most, 0);
  const std::vector<int64_t> all = group.gather<int64_t>({&rows, 1});
  const auto other =
      std::ranges::find_if(all, [&](int64_t count) { return count >= 0 && count != most; });
  throw InputError("with data split by column, all workers need the same rows, but worker ",
                   std::ranges::find(all, most) - all.begin(), " has ", most, " and worker ",
                   other - all.begin(), " has ", *other);
}

// What a rank holds of one field.
struct FieldClaim {
  int64_t values;
  uint64_t checksum;
  int32_t columns;
  int32_t is_own;  // and not an earlier copy of another rank's

  bool has_values_of(const FieldClaim& other) const {
    return values == other.values && checksum == other.checksum && columns == other.columns;
  }
};

template <class T>
FieldClaim claim_for(const Buffer<T>& values, int32_t columns, bool is_own) {
  std::vector<uint64_t> pieces;
  for (int64_t first = 0; first < values.size(); first += kFieldPiece) {
    const std::vector<T> piece = values.to_host(first, lesser(kFieldPiece, values.size() - first));
    pieces.push_back(checksum(std::as_bytes(std::span(piece))));
    end_step();
  }
  return {values.size(), checksum(std::as_bytes(std::span(pieces))), columns,
          is_own && !values.empty() ? 1 : 0};
}

// Collective. Gives `values` and `columns` those of the ranks that were given the field, or none.
// Returns whether they are then a copy.
template <class T>
bool agree_on_field(Communicator& group, const std::string& name, bool is_copy, Buffer<T>& values,
                    int32_t& columns) {
  const FieldClaim mine = claim_for(values, columns, !is_copy);
  const std::vector<FieldClaim> claims = group.gather<FieldClaim>({&mine, 1});
  const auto source = std::ranges::find(claims, 1, &FieldClaim::is_own);
  if (source == claims.end()) {
    values = {};
    return false;
  }
  const auto differs = [&](const FieldClaim& claim) { return !claim.has_values_of(*source); };
  for (int rank = 0; rank < group.size(); ++rank) {
    if (claims[rank].is_own == 0 || !differs(claims[rank])) continue;
    throw InputError("with data split by column, all workers need the same rows, but workers ",
                     source - claims.begin(), " and ", rank, " differ in their ", name);
  }
  if (std::ranges::none_of(claims, differs)) return mine.is_own == 0;
  if (differs(mine)) values = {host_memory(), source->values};
  columns = source->columns;
  const bool sends = source - claims.begin() == group.rank();
  for (int64_t first = 0; first < source->values; first += kFieldPiece) {
    const int64_t count = sends ? lesser(kFieldPiece, values.size() - first) : 0;
    const std::vector<T> piece = group.gather<T>(values.to_host(first, count));
    if (differs(mine)) std::ranges::copy(piece, values.data() + first);
    end_step();
  }
  return mine.is_own == 0;
}

std::vector<Schema> gather_schemas(Communicator& group, const Schema& mine) {
  const std::string index = write_index({mine});
  const int64_t bytes = std::ssize(index);
  const std::vector<char> indices = group.gather<char>(index);
  std::vector<Schema> schemas;
  const char* next = indices.data();
  for (const int64_t length : group.gather<int64_t>({&bytes, 1})) {
    schemas.push_back(read_index({next, next + length}).schema);
    next += length;
  }
  return schemas;
}

// Empty if no part has the list.
template <class List>
List joined_list(std::span<const Schema> parts, List Schema::* list,
                 const typename List::value_type& filling) {
  List joined;
  if (std::ranges::all_of(parts, &List::empty, list)) return joined;
  for (const Schema& part : parts) {
    joined.insert(joined.end(), (part.*list).begin(), (part.*list).end());
    if ((part.*list).empty()) joined.insert(joined.end(), part.columns, filling);
  }
  return joined;
}

Schema side_by_side(std::span<const Schema> parts) {
  int64_t columns = 0;
  int64_t names = 0;
  for (const Schema& part : parts) {
    columns += part.columns;
    names += std::ssize(part.names);
  }
  if (columns > INT32_MAX) throw InputError("the workers have more than 2^31 columns in all");
  if (names != 0 && names != columns) {
    throw InputError("with data split by column, either all workers name their columns or none");
  }
  return with_names({.columns = static_cast<int32_t>(columns),
                     .types = joined_list(parts, &Schema::types, "float"),
                     .categories = joined_list(parts, &Schema::categories, {}),
                     .blank = joined_list(parts, &Schema::blank, false)},
                    joined_list(parts, &Schema::names, {}));
}

}  // namespace

void MatrixFields::copy_missing_from(Communicator& group) {
  const auto agree = [&](const std::string& name, auto& values, int32_t& columns) {
    const bool was_copy = copies_.erase(name) > 0;
    if (agree_on_field(group, name, was_copy, values, columns)) copies_.insert(name);
  };
  for (const std::string& name : names_of_row_fields()) {
    FloatField field = floats(name);
    agree(name, field.planes, field.columns);
    floats_.erase(name);
    if (field.planes.empty()) continue;
    floats_[name] = {field.planes, field.planes.size() / field.columns, field.columns};
  }
  int32_t columns = 1;
  agree("queries", queries_.starts, columns);
}

void join_columns(MatrixContent& content, Communicator& group) {
  const bool has_nothing =
      content.schema.columns == 0 && content.fields.rows() == 0 && content.has_raw_values();
  const int64_t rows = agree_on_rows(group, has_nothing ? -1 : content.fields.rows());
  if (has_nothing && rows > 0) {
    content.rows = Table{content.schema, {Batch{.rows = rows}}};
    content.fields = MatrixFields(rows);
  }
  const BudgetScope scope(content.paging.budget, rows);
  const std::vector<Schema> schemas = gather_schemas(group, content.schema);
  ColumnShare share{side_by_side(schemas)};
  for (int rank = 0; rank < group.rank(); ++rank) share.first_column += schemas[rank].columns;
  share.feature_weights =
      group.gather<float>(content.fields.floats("feature_weights").planes.to_host());
  if (!share.feature_weights.empty() && std::ssize(share.feature_weights) != share.whole.columns) {
    throw InputError(
        "with data split by column, each worker gives the feature_weights of its own "
        "columns, or none does");
  }
  content.fields.copy_missing_from(group);
  content.share = std::make_shared<const ColumnShare>(std::move(share));
}

}  // namespace hornbeam
