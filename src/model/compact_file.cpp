#include "model/compact_file.h"

#include <cstring>

#include "base/checksum.h"
#include "model/model_document.h"

namespace hornbeam {
namespace {

constexpr std::string_view kMark = "HORNBEAM MODEL\r\n";
constexpr uint64_t kVersion = 1;
constexpr size_t kWord = sizeof(uint64_t);

void append_word(std::string& bytes, uint64_t word) {
  bytes.append(reinterpret_cast<const char*>(&word), kWord);
}

uint64_t word_at(std::string_view bytes, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data() + offset, kWord);
  return word;
}

}  // namespace

// The end of the mark is left out, because a transfer as text changes it. The checksum tells.
bool is_compact_file(std::string_view bytes) {
  return bytes.starts_with(kMark.substr(0, kMark.size() - 2));
}

std::string compact_file(const Model& model) {
  std::string trees;
  const std::string outline = print_document(
      model_document(model, CategoryEncoding::kUtf8Bytes, &trees), ModelFormat::kUbjson);
  std::string bytes(kMark);
  append_word(bytes, kVersion);
  append_word(bytes, outline.size());
  bytes.append(outline).append(trees);
  append_word(bytes, checksum(std::as_bytes(std::span(bytes))));
  return bytes;
}

Model model_from_compact_file(std::string_view bytes) {
  constexpr size_t kHead = kMark.size() + 2 * kWord;
  const std::string_view checked = bytes.substr(0, greater(bytes.size(), kWord) - kWord);
  if (checked.size() < kHead ||
      word_at(bytes, checked.size()) != checksum(std::as_bytes(std::span(checked)))) {
    throw InputError("its checksum is wrong, so it is damaged or incomplete");
  }
  if (const uint64_t version = word_at(bytes, kMark.size()); version != kVersion) {
    throw InputError("it is in compact format ", version, ", from a later release of Hornbeam; ",
                     "this one reads format ", kVersion);
  }
  const std::string_view body = checked.substr(kHead);
  const uint64_t outline = word_at(bytes, kMark.size() + kWord);
  if (outline > body.size()) throw InputError("its outline is longer than the file");
  return model_from_document(parse_document(body.substr(0, outline), ModelFormat::kUbjson), 1,
                             body.substr(outline));
}

}  // namespace hornbeam
