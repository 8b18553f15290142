// Nearly all of a model is typed arrays, which this converts whole. A general library reads them a
// byte at a time, and takes several times as long.
#include <bit>
#include <cstring>
#include <type_traits>

#include "model/document_builder.h"

namespace hornbeam {
namespace {

template <class Number>
Number from_big_endian(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof(Number));
  word = __builtin_bswap64(word) >> (64 - 8 * sizeof(Number));
  Number number;
  std::memcpy(&number, &word, sizeof number);
  return number;
}

// Calls use(T()) with the type of number that a marker stands for, and says whether there is one.
template <class Use>
bool with_number_type(char marker, const Use& use) {
  const auto is = [&](char letter, auto type) {
    if (marker == letter) use(type);
    return marker == letter;
  };
  return is('l', int32_t{}) || is('d', float{}) || is('U', uint8_t{}) || is('L', int64_t{}) ||
         is('i', std::int8_t{}) || is('I', std::int16_t{}) || is('D', double{});
}

class UbjsonParser {
 public:
  UbjsonParser(std::string_view bytes, std::string_view deferred_key)
      : bytes_(bytes), deferred_key_(deferred_key), builder_(bytes.size(), {}) {}

  Document parse() {
    value(marker());
    pass_no_ops();
    if (at_ < bytes_.size()) builder_.fail_at(at_ + 1);
    return builder_.take();
  }

 private:
  const char* take(size_t count, size_t bytes_each = 1) {
    if (count > (bytes_.size() - at_) / bytes_each) builder_.fail_at(bytes_.size() + 1);
    return bytes_.data() + std::exchange(at_, at_ + count * bytes_each);
  }

  bool take_if(char letter) {
    const bool found = at_ < bytes_.size() && bytes_[at_] == letter;
    at_ += found ? 1 : 0;
    return found;
  }

  void pass_no_ops() { at_ = lesser(bytes_.find_first_not_of('N', at_), bytes_.size()); }

  char marker() {
    pass_no_ops();
    return *take(1);
  }

  size_t length() {
    int64_t found = -1;
    with_number_type(marker(), [&]<class Number>(Number) {
      if constexpr (std::is_integral_v<Number>) {
        found = int64_t{from_big_endian<Number>(take(sizeof(Number)))};
      }
    });
    if (found < 0) builder_.fail_at(at_);
    return static_cast<size_t>(found);
  }

  std::string text(size_t count) { return {take(count), count}; }

  void value(char type, bool defers_items = false) {
    const bool is_number = with_number_type(type, [&]<class Number>(Number) {
      const auto number = from_big_endian<Number>(take(sizeof(Number)));
      if constexpr (std::is_integral_v<Number>) {
        builder_.number_integer(number);
      } else {
        builder_.number_float(static_cast<float>(number), {});
      }
    });
    if (is_number) return;
    if (type == '[' || type == '{') {
      container(type == '{', defers_items);
    } else if (type == 'S' || type == 'C') {
      std::string content = text(type == 'S' ? length() : 1);
      builder_.string(content);
    } else if (type == 'T' || type == 'F') {
      builder_.boolean(type == 'T');
    } else if (type == 'Z') {
      builder_.null();
    } else {
      builder_.fail_at(at_);
    }
  }

  // A container may declare its items' count, and then also one type for them all.
  void container(bool is_object, bool defers_items) {
    const bool typed = take_if('$');
    const char type = typed ? *take(1) : '\0';
    const bool counted = take_if('#');
    if (typed && !counted) builder_.fail_at(at_ + 1);
    size_t left = counted ? length() : 0;
    const auto read_whole = [&]<class Number>(Number) { numbers<Number>(left); };
    if (!is_object && left > 0 && with_number_type(type, read_whole)) return;

    is_object ? builder_.start_object(left) : builder_.start_array(left);
    const auto has_more = [&] {
      if (counted) return left-- > 0;
      pass_no_ops();
      return !take_if(is_object ? '}' : ']');
    };
    while (has_more()) {
      if (is_object) {
        std::string key = text(length());
        const bool defers = !deferred_key_.empty() && key == deferred_key_;
        builder_.key(key);
        value(typed ? type : marker(), defers);
      } else if (!defers_items || typed || !defer_item()) {
        value(typed ? type : marker());
      }
    }
    is_object ? builder_.end_object() : builder_.end_array();
  }

  // Takes the next item without reading it, if it is laid out as trees are.
  bool defer_item() {
    const size_t first = at_;
    if (!take_if('{') || !pass_members(2)) {
      at_ = first;
      return false;
    }
    builder_.defer_item(bytes_.substr(first, at_ - first));
    return true;
  }

  // Says whether an object holds only numbers, text, typed arrays, and objects to this depth.
  bool pass_members(int depth) {
    while (!take_if('}')) {
      if (bytes_.substr(at_, 1).find_first_of("iUIlL") != 0) return false;
      take(length());
      const char type = *take(1);
      const auto pass_array = [&]<class Number>(Number) {
        if (!take_if('#')) builder_.fail_at(at_ + 1);
        take(length(), sizeof(Number));
      };
      if (type == 'S') {
        take(length());
      } else if (!(type == '{' ? depth > 1 && pass_members(depth - 1)
                   : type == '['
                       ? take_if('$') && with_number_type(*take(1), pass_array)
                       : with_number_type(type, [&](auto number) { take(sizeof number); }))) {
        return false;
      }
    }
    return true;
  }

  template <class Number>
  void numbers(size_t count) {
    poll_interrupt();
    const char* bytes = take(count, sizeof(Number));
    using Held = std::conditional_t<std::is_integral_v<Number>, int64_t, float>;
    std::vector<Held> values(count);
    for (Held& held : values) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here
      held = static_cast<Held>(from_big_endian<Number>(bytes));
      bytes += sizeof(Number);
    }
    if constexpr (std::is_integral_v<Number>) {
      builder_.numbers(Document::Integers{std::move(values)});
    } else {
      builder_.numbers(std::move(values));
    }
  }

  std::string_view bytes_;
  std::string_view deferred_key_;
  size_t at_ = 0;
  DocumentBuilder builder_;
};

}  // namespace

Document parse_ubjson(std::string_view bytes, std::string_view deferred_key) {
  return UbjsonParser(bytes, deferred_key).parse();
}

}  // namespace hornbeam
