#pragma once

#include <algorithm>
#include <list>
#include <vector>

#include "compute/context.h"
#include "data/row_fields.h"

namespace hornbeam {

// Keeps what was worked out from the last few sets of fields: a metric sees each evaluation set in
// turn. An entry holds on to its fields, so their addresses cannot come to mean other data.
template <class Value>
class FieldsCache {
 public:
  // Collective. Either all ranks call `make` or none does.
  template <class Make>
  Value& get(const Context& context, const RowFields& fields, const Make& make) {
    std::vector<int64_t> differs(kCapacity, 1);
    std::ranges::transform(entries_, differs.begin(), [&](const Entry& entry) {
      return entry.memory != &context.memory() || !same_arrays(entry.fields, fields);
    });
    if (!fields.identity) context.group.max(differs);
    const auto match = std::ranges::find(differs, 0);
    if (match != differs.end()) return std::next(entries_.begin(), match - differs.begin())->value;
    if (entries_.size() == kCapacity) entries_.pop_front();
    entries_.push_back({&context.memory(), fields, make()});
    return entries_.back().value;
  }

 private:
  static constexpr size_t kCapacity = 4;

  struct Entry {
    const Memory* memory;
    RowFields fields;
    Value value;
  };

  static bool same_arrays(const RowFields& a, const RowFields& b) {
    const auto same = [&](auto field) { return (a.*field).data() == (b.*field).data(); };
    return a.identity == b.identity && a.rows == b.rows && same(&RowFields::labels) &&
           same(&RowFields::weights) && same(&RowFields::label_lower_bounds) &&
           same(&RowFields::label_upper_bounds) && same(&RowFields::query_starts) &&
           same(&RowFields::query_weights);
  }

  std::list<Entry> entries_;
};

}  // namespace hornbeam
