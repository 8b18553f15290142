#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "data/table.h"

namespace hornbeam {

struct LibsvmOptions {
  float missing = missing_value();
  // The index that stands for column 0: 0, 1, or -1 for 1 unless the text has an index 0.
  int first_index = 0;
  // The width of the table, beyond which entries are dropped; -1 for as wide as the entries need.
  int32_t columns = -1;
};

struct LibsvmData {
  Table features;
  std::vector<double> labels;
  // Each is empty or has one value per row.
  std::vector<float> weights;
  std::vector<int64_t> query_ids;
};

// Parses lines of the form "label[:weight] [qid:number] index:value ... [# comment]". Indices may
// come in any order, and one without a value counts as 1. Faults throw an InputError that
// names the line.
class LibsvmParser {
 public:
  explicit LibsvmParser(LibsvmOptions options = {}) : options_(options) {}

  // The text may be cut anywhere.
  void feed(std::string_view text);
  LibsvmData finish() &&;

  static constexpr size_t kLongestLine = size_t{1} << 30;

 private:
  struct Entries {
    std::vector<int64_t> row_starts{0};
    std::vector<int32_t> columns;
    std::vector<float> values;
  };

  void parse_line(std::string_view line);
  void parse_entry(std::string_view word);
  void order_last_row();
  void renumber_columns(int32_t first_index, int32_t columns);

  template <class Number>
  Number parse_number(std::string_view text, const char* role) const;

  template <class Value>
  void record(std::vector<Value>& field, std::optional<Value> value, const char* role);

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw InputError("line ", line_number_, ": ", parts...);
  }

  LibsvmOptions options_;
  Entries entries_;
  LibsvmData data_;
  std::string unfinished_line_;
  bool after_carriage_return_ = false;
  int64_t line_number_ = 1;
  int32_t smallest_index_ = std::numeric_limits<int32_t>::max();
  int32_t largest_index_ = -1;
};

}  // namespace hornbeam
