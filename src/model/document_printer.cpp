#include <array>
#include <utility>

#include "base/caller.h"
#include "base/number_text.h"
#include "base/portable.h"
#include "model/document.h"

// nlohmann cannot print what XGBoost reads: UBJSON arrays of one given type, 64-bit lengths, and
// JSON floats that are told from integers by their exponent.
namespace hornbeam {
namespace {

class JsonPrinter {
 public:
  std::string out;

  void operator()(const Document& document) { std::visit(*this, document.value); }
  void operator()(bool value) { out += value ? "true" : "false"; }
  void operator()(int64_t value) { out += std::to_string(value); }
  void operator()(float value) { out += scientific_text(value); }
  void operator()(const std::string& text) { out += '"' + escaped(text) + '"'; }
  void operator()(const Document::Integers& integers) { items('[', integers.values, ']'); }
  void operator()(const Document::Floats& floats) { items('[', floats, ']'); }
  void operator()(const Document::List& list) { items('[', list, ']'); }
  void operator()(const Document::Object& object) {
    poll_interrupt();
    items('{', object, '}');
  }
  void operator()(const Document::Object::value_type& member) {
    (*this)(member.first);
    out += ':';
    (*this)(member.second);
  }

 private:
  template <class Items>
  void items(char open, const Items& all, char close) {
    out += open;
    for (const auto& item : all) {
      (*this)(item);
      out += ',';
    }
    if (!all.empty()) out.pop_back();
    out += close;
  }
};

class UbjsonPrinter {
 public:
  std::string out;

  void operator()(const Document& document) { std::visit(*this, document.value); }
  void operator()(bool value) { out += value ? 'T' : 'F'; }
  void operator()(int64_t value) {
    const char type = std::in_range<int8_t>(value)    ? 'i'
                      : std::in_range<int16_t>(value) ? 'I'
                      : std::in_range<int32_t>(value) ? 'l'
                                                      : 'L';
    scalar(type, value);
  }
  void operator()(float value) { scalar('d', value); }
  void operator()(const std::string& text) {
    out += 'S';
    sized_text(text);
  }
  void operator()(const Document::Integers& integers) {
    typed_array(integers.type, integers.values);
  }
  void operator()(const Document::Floats& floats) { typed_array('d', floats); }
  void operator()(const Document::List& list) {
    out += "[#";
    length(list.size());
    for (const Document& item : list) (*this)(item);
  }
  void operator()(const Document::Object& object) {
    poll_interrupt();
    out += '{';
    for (const auto& [key, member] : object) {
      sized_text(key);
      (*this)(member);
    }
    out += '}';
  }

 private:
  static int bytes_of(char type) {
    return type == 'L' ? 8 : type == 'l' || type == 'd' ? 4 : type == 'I' ? 2 : 1;
  }
  static uint64_t bits_of(int64_t value) { return value; }
  static uint64_t bits_of(float value) { return bits_as<uint32_t>(value); }

  template <class Numbers>
  void big_endian(char type, const Numbers& numbers) {
    const int bytes = bytes_of(type);
    const size_t start = out.size();
    out.resize(start + numbers.size() * bytes);
    char* next = &out[start];
    for (const auto number : numbers) {
      for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8) {
        *next++ = static_cast<char>(bits_of(number) >> shift);
      }
    }
  }
  template <class Number>
  void scalar(char type, Number number) {
    out += type;
    big_endian(type, std::array{number});
  }
  void length(size_t count) { scalar('L', static_cast<int64_t>(count)); }
  void sized_text(const std::string& text) {
    length(text.size());
    out += text;
  }
  template <class Number>
  void typed_array(char type, const std::vector<Number>& numbers) {
    out += {'[', '$', type, '#'};
    length(numbers.size());
    big_endian(type, numbers);
  }
};

template <class Printer>
std::string print_with(const Document& document) {
  Printer printer;
  printer(document);
  return std::move(printer.out);
}

}  // namespace

std::string print_document(const Document& document, ModelFormat format) {
  return format == ModelFormat::kJson ? print_with<JsonPrinter>(document)
                                      : print_with<UbjsonPrinter>(document);
}

// XGBoost refuses JSON's \b and \f, so those are spelt by number like the other controls.
std::string escaped(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const char letter : text) {
    if (const size_t special = kSpecial.find(letter); special != std::string_view::npos) {
      out += {'\\', kLetters[special]};
    } else if (static_cast<unsigned char>(letter) < 0x20) {
      out += {'\\', 'u', '0', '0', kDigits[letter / 16], kDigits[letter % 16]};
    } else {
      out += letter;
    }
  }
  return out;
}

}  // namespace hornbeam
