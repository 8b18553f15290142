#include "base/checksum.h"

#include <bit>
#include <cstring>

#include "base/portable.h"

namespace hornbeam {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kPrime1 = 0x9e3779b185ebca87;
constexpr uint64_t kPrime2 = 0xc2b2ae3d27d4eb4f;
constexpr uint64_t kPrime3 = 0x165667b19e3779f9;
constexpr uint64_t kPrime4 = 0x85ebca77c2b2ae63;
constexpr uint64_t kPrime5 = 0x27d4eb2f165667c5;

template <class Word>
uint64_t take_word(const std::byte*& next) {
  Word word;
  std::memcpy(&word, next, sizeof word);
  next += sizeof word;
  return word;
}

uint64_t absorb(uint64_t lane, uint64_t word) {
  return std::rotl(lane + word * kPrime2, 31) * kPrime1;
}

}  // namespace

uint64_t checksum(std::span<const std::byte> bytes) {
  const std::byte* next = bytes.data();
  const std::byte* const end = next + bytes.size();
  uint64_t hash = kPrime5;
  if (end - next >= 32) {
    uint64_t a = kPrime1 + kPrime2;
    uint64_t b = kPrime2;
    uint64_t c = 0;
    uint64_t d = 0 - kPrime1;
    while (end - next >= 32) {
      a = absorb(a, take_word<uint64_t>(next));
      b = absorb(b, take_word<uint64_t>(next));
      c = absorb(c, take_word<uint64_t>(next));
      d = absorb(d, take_word<uint64_t>(next));
    }
    hash = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
    for (const uint64_t lane : {a, b, c, d}) hash = (hash ^ absorb(0, lane)) * kPrime1 + kPrime4;
  }
  hash += bytes.size();
  while (end - next >= 8) {
    hash = std::rotl(hash ^ absorb(0, take_word<uint64_t>(next)), 27) * kPrime1 + kPrime4;
  }
  if (end - next >= 4) {
    hash = std::rotl(hash ^ (take_word<uint32_t>(next) * kPrime1), 23) * kPrime2 + kPrime3;
  }
  while (next < end) hash = std::rotl(hash ^ (take_word<uint8_t>(next) * kPrime5), 11) * kPrime1;
  hash = (hash ^ (hash >> 33)) * kPrime2;
  hash = (hash ^ (hash >> 29)) * kPrime3;
  return hash ^ (hash >> 32);
}

}  // namespace hornbeam
