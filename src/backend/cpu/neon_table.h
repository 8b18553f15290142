#pragma once

#include <arm_neon.h>

#include <cstdint>

namespace hornbeam::cpu {

// A table of floats in NEON registers. NEON has no gather, but it looks up 16 bytes at once, so the
// table is kept as four planes, one for each byte of a float.
template <int kEntries>
class NeonTable {
 public:
  // Reads at least 16 entries.
  explicit NeonTable(const float* entries) {
#pragma GCC unroll 8
    for (int part = 0; part < kParts; ++part) {
      const uint8x16x4_t bytes = vld4q_u8(reinterpret_cast<const uint8_t*>(entries + 16 * part));
#pragma GCC unroll 4
      for (int plane = 0; plane < 4; ++plane) planes_[plane][part] = bytes.val[plane];
    }
  }

  float32x4x4_t at(uint8x16_t places) const {
    const uint8x16x2_t low = vzipq_u8(bytes_at(0, places), bytes_at(1, places));
    const uint8x16x2_t high = vzipq_u8(bytes_at(2, places), bytes_at(3, places));
    const auto join = [&](int half) {
      return vzipq_u16(vreinterpretq_u16_u8(low.val[half]), vreinterpretq_u16_u8(high.val[half]));
    };
    const uint16x8x2_t first = join(0);
    const uint16x8x2_t last = join(1);
    return {{vreinterpretq_f32_u16(first.val[0]), vreinterpretq_f32_u16(first.val[1]),
             vreinterpretq_f32_u16(last.val[0]), vreinterpretq_f32_u16(last.val[1])}};
  }

 private:
  static constexpr int kParts = (kEntries + 15) / 16;

  uint8x16_t bytes_at(int plane, uint8x16_t places) const {
    const uint8x16_t* parts = planes_[plane];
    const auto four_from = [&](int part) {
      return uint8x16x4_t{{parts[part], parts[part + 1], parts[part + 2], parts[part + 3]}};
    };
    if constexpr (kParts == 1) {
      return vqtbl1q_u8(parts[0], places);
    } else if constexpr (kParts == 2) {
      return vqtbl2q_u8(uint8x16x2_t{{parts[0], parts[1]}}, places);
    } else if constexpr (kParts == 4) {
      return vqtbl4q_u8(four_from(0), places);
    } else {
      static_assert(kParts == 8);
      return vqtbx4q_u8(vqtbl4q_u8(four_from(0), places), four_from(4),
                        vsubq_u8(places, vdupq_n_u8(64)));
    }
  }

  uint8x16_t planes_[4][kParts];
};

}  // namespace hornbeam::cpu
