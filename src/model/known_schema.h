#pragma once

#include <memory>

#include "model/category_index.h"
#include "model/schema_match.h"

namespace hornbeam {

// A schema that data is matched to again and again. It indexes a column's categories when they are
// first needed. Copies share everything, and threads may share one.
class KnownSchema {
 public:
  explicit KnownSchema(Schema schema);

  // For one call, which `schema` outlives.
  static KnownSchema borrowing(const Schema& schema);

  const Schema& operator*() const { return *schema_; }
  const Schema* operator->() const { return schema_.get(); }

  // For a column that has a dictionary.
  const CategoryIndex& index_of(int32_t column) const;

  // The code of the category that has this value, or -1 if there is none. Throws an InputError,
  // unless the column is blank, where that is not certain: for a value that fits several
  // categories, and for one that fits none but may have been meant as a code.
  int32_t code_of(ValueColumn column, GivenNumber number) const;
  int32_t code_of(int32_t column, std::string_view text) const;

 private:
  struct LazyIndex;

  explicit KnownSchema(std::shared_ptr<const Schema> schema);

  std::shared_ptr<const Schema> schema_;
  std::shared_ptr<std::vector<LazyIndex>> indexes_;  // by column
};

// Null for a column with no dictionary.
const Categories* dictionary_of(const Schema& schema, int32_t column);

// As for a plain schema, in a time that follows the data's categories and not the known ones.
SchemaMatch match_schema(const KnownSchema& known, const Schema& given, MatchRules rules = {});

}  // namespace hornbeam
