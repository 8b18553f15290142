#include "data/libsvm.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <tuple>
#include <utility>

namespace hornbeam {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kQueryPrefix = "qid:";
constexpr size_t kNowhere = std::string_view::npos;
constexpr int32_t kLargestIndex = std::numeric_limits<int32_t>::max() - 1;

bool is_space(char letter) { return letter == ' ' || letter == '\t'; }
bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

// Removes the first word from `line`. Empty once there are no more.
std::string_view take_word(std::string_view& line) {
  const auto* begin =
      std::find_if_not(line.begin(), line.end(), [](char c) { return is_space(c); });
  const auto* end = std::find_if(begin, line.end(), [](char c) { return is_space(c); });
  line = {end, line.end()};
  return {begin, end};
}

// Short and printable, whatever the file holds.
std::string quoted(std::string_view text) {
  constexpr size_t kLongest = 40;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return "'" + shown + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace

template <class Number>
Number LibsvmParser::parse_number(std::string_view text, const char* role) const {
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const char* end = text.data() + text.size();
  Number number{};
  const auto [stop, error] = std::from_chars(text.data() + (has_plus ? 1 : 0), end, number);
  if (error == std::errc::result_out_of_range)
    fail("the ", role, " ", quoted(text), " is out of range");
  if (error != std::errc() || stop != end) {
    fail("the ", role, " ", quoted(text), " is not a ",
         std::is_integral_v<Number> ? "whole number" : "number");
  }
  return number;
}

template <class Value>
void LibsvmParser::record(std::vector<Value>& field, std::optional<Value> value, const char* role) {
  const bool is_first_row = entries_.row_starts.size() == 1;
  if (!is_first_row && value.has_value() == field.empty()) {
    fail("there is ", value ? "a " : "no ", role, ", unlike in the lines before");
  }
  if (value) field.push_back(*value);
}

void LibsvmParser::feed(std::string_view text) {
  while (!text.empty()) {
    if (std::exchange(after_carriage_return_, false) && text.front() == '\n') {
      text.remove_prefix(1);
      continue;
    }
    const auto* end = std::find_if(text.begin(), text.end(), [](char c) { return is_line_end(c); });
    std::string_view line(text.begin(), end);
    if (unfinished_line_.size() + line.size() > kLongestLine) fail("it is longer than 1 GiB");
    if (end == text.end() || !unfinished_line_.empty()) line = unfinished_line_.append(line);
    if (end == text.end()) return;
    parse_line(line);
    unfinished_line_.clear();
    ++line_number_;
    after_carriage_return_ = *end == '\r';
    text = {end + 1, text.end()};
  }
}

void LibsvmParser::parse_line(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = line.substr(0, line.find('#'));
  std::string_view word = take_word(line);
  if (word.empty()) return;

  const size_t colon = word.find(':');
  data_.labels.push_back(parse_number<double>(word.substr(0, colon), "label"));
  std::optional<float> weight;
  if (colon != kNowhere) {
    weight = static_cast<float>(parse_number<double>(word.substr(colon + 1), "weight"));
  }
  word = take_word(line);
  std::optional<int64_t> query_id;
  if (word.starts_with(kQueryPrefix)) {
    query_id = parse_number<int64_t>(word.substr(kQueryPrefix.size()), "qid");
    word = take_word(line);
  }
  record(data_.weights, weight, "weight");
  record(data_.query_ids, query_id, "qid");

  for (; !word.empty(); word = take_word(line)) parse_entry(word);
  order_last_row();
  entries_.row_starts.push_back(std::ssize(entries_.columns));
}

void LibsvmParser::parse_entry(std::string_view word) {
  const size_t colon = word.find(':');
  const auto index = parse_number<int32_t>(word.substr(0, colon), "index");
  if (index < greater(options_.first_index, 0) || index > kLargestIndex) {
    fail("the index ", index, " is out of range");
  }
  // Rounding through a double gives the value that the same text gives in a table.
  const double value =
      colon == kNowhere ? 1 : parse_number<double>(word.substr(colon + 1), "value");
  entries_.columns.push_back(index);
  entries_.values.push_back(static_cast<float>(value));
  smallest_index_ = lesser(smallest_index_, index);
  largest_index_ = greater(largest_index_, index);
}

void LibsvmParser::order_last_row() {
  const auto columns = std::span(entries_.columns).subspan(entries_.row_starts.back());
  const auto values = std::span(entries_.values).subspan(entries_.row_starts.back());
  if (std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end()) return;
  std::vector<std::pair<int32_t, float>> row;
  row.reserve(columns.size());
  for (size_t entry = 0; entry < columns.size(); ++entry) {
    row.emplace_back(columns[entry], values[entry]);
  }
  std::ranges::sort(row, {}, &std::pair<int32_t, float>::first);
  for (size_t entry = 0; entry < row.size(); ++entry) {
    std::tie(columns[entry], values[entry]) = row[entry];
  }
  const auto repeated = std::ranges::adjacent_find(columns);
  if (repeated != columns.end()) fail("the index ", *repeated, " appears twice");
}

void LibsvmParser::renumber_columns(int32_t first_index, int32_t columns) {
  int64_t kept = 0;
  int64_t entry = 0;
  for (int64_t& row_end : entries_.row_starts) {
    for (; entry < row_end; ++entry) {
      const int32_t column = entries_.columns[entry] - first_index;
      if (column >= columns) continue;
      entries_.columns[kept] = column;
      entries_.values[kept++] = entries_.values[entry];
    }
    row_end = kept;
  }
}

LibsvmData LibsvmParser::finish() && {
  parse_line(unfinished_line_);
  const int32_t first_index =
      options_.first_index >= 0 ? options_.first_index : lesser(smallest_index_, 1);
  const int32_t needed = greater(largest_index_ + 1 - first_index, 0);
  const int32_t columns = options_.columns >= 0 ? options_.columns : needed;
  if (first_index > 0 || columns < needed) renumber_columns(first_index, columns);

  const auto entries = std::make_shared<const Entries>(std::move(entries_));
  const ColumnView values{.values = {entries->values.data(), sizeof(float), ValueType::kFloat32},
                          .missing = options_.missing};
  data_.features.schema.columns = columns;
  data_.features.batches.push_back(
      {.rows = std::ssize(entries->row_starts) - 1,
       .sparse = SparseView{entries->row_starts.data(), entries->columns.data(), values},
       .owners = {entries}});
  return std::move(data_);
}

}  // namespace hornbeam
