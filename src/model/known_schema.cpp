#include "model/known_schema.h"

#include <cmath>
#include <iomanip>
#include <limits>
#include <mutex>
#include <utility>

#include "base/error.h"

namespace hornbeam {
namespace {

std::string shown(Number number) {
  return number.is_double() ? join_text(std::setprecision(17), number.to_double())
                            : number.digits();
}

}  // namespace

struct KnownSchema::LazyIndex {
  std::once_flag made;
  std::unique_ptr<const CategoryIndex> index;
};

KnownSchema::KnownSchema(Schema schema)
    : KnownSchema(std::make_shared<const Schema>(std::move(schema))) {}

KnownSchema::KnownSchema(std::shared_ptr<const Schema> schema)
    : schema_(std::move(schema)),
      indexes_(std::make_shared<std::vector<LazyIndex>>(schema_->categories.size())) {}

KnownSchema KnownSchema::borrowing(const Schema& schema) {
  return KnownSchema(std::shared_ptr<const Schema>(std::shared_ptr<void>(), &schema));
}

const CategoryIndex& KnownSchema::index_of(int32_t column) const {
  LazyIndex& lazy = (*indexes_)[column];
  std::call_once(lazy.made, [&] {
    lazy.index = std::make_unique<const CategoryIndex>(schema_->categories[column]);
  });
  return *lazy.index;
}

int32_t KnownSchema::code_of(ValueColumn column, GivenNumber number) const {
  const CategoryIndex& index = index_of(column.column);
  const int32_t code = index.find(number);
  if (code >= 0) return code;
  const bool could_be_code = column.may_hold_codes && number.value >= 0 &&
                             number.value < schema_->categories[column.column].size() &&
                             number.value.is_whole();
  if (could_be_code && index.leaves_codes_free())
    return static_cast<int32_t>(number.value.to_double());
  if (schema_->is_blank(column.column)) return -1;
  const auto refuse = [&](const char* reason) {
    throw InputError(schema_->describe(column.column), " holds ", shown(number.value), reason);
  };
  if (code == CategoryIndex::kAmbiguous) {
    refuse(number.digits == std::numeric_limits<float>::digits
               ? ", which as float32 may stand for several categories: give the column as "
                 "categories, or as 64-bit values to inplace_predict, since a DMatrix keeps float32"
               : ", which may stand for several categories: give the column as in training");
  }
  if (could_be_code) {
    refuse(
        ", which is not one of its categories but could be the code of one. Give the categories "
        "themselves, not their codes; a new one is scored as missing if it comes in a data frame");
  }
  return -1;
}

int32_t KnownSchema::code_of(int32_t column, std::string_view text) const {
  const int32_t code = index_of(column).find(text);
  if (code != CategoryIndex::kAmbiguous) return code;
  if (schema_->is_blank(column)) return -1;
  throw InputError(schema_->describe(column), " holds '", text,
                   "', which may stand for several categories: give the column as in training");
}

const Categories* dictionary_of(const Schema& schema, int32_t column) {
  return schema.dictionary_size(column) > 0 ? &schema.categories[column] : nullptr;
}

}  // namespace hornbeam
