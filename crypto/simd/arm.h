// The ARM64 instruction set. x86.h says what each member does.
#pragma once

#include <arm_neon.h>

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

struct Neon : OneLane {
  using Narrow = Neon;
  static constexpr bool kAesAddsKeyLast = false;

  TWOSTEP_INLINE static V shuffle_bytes(V v, V pattern) { return vqtbl1q_u8(v, pattern); }
  template <int kBits>
  TWOSTEP_INLINE static V rotate(V v) {
    if (kBits == 8) return shuffle_bytes(v, V{0x02010003, 0x06050407, 0x0a09080b, 0x0e0d0c0f});
    if (kBits == 16) return vrev32q_u16(v);
    return vsriq_n_u32(v << kBits, v, 32 - kBits);
  }
  TWOSTEP_INLINE static void pin(V& v) { asm volatile("" : "+w"(v)); }

#ifdef __ARM_FEATURE_AES
  TWOSTEP_INLINE static V aes_round(V v, V key) { return vaesmcq_u8(vaeseq_u8(v, key)); }
  TWOSTEP_INLINE static V aes_last(V v, V key) { return vaeseq_u8(v, key); }
  TWOSTEP_INLINE static V clmul_low(V a, V b) {
    return vreinterpretq_u32_p128(vmull_p64(Wide<V>(a)[0], Wide<V>(b)[0]));
  }
  TWOSTEP_INLINE static V clmul_high(V a, V b) {
    return vreinterpretq_u32_p128(vmull_high_p64(vreinterpretq_p64_u32(a), vreinterpretq_p64_u32(b)));
  }
  TWOSTEP_INLINE static V clmul_halves(V v) { return clmul_high(v, rotate_words<2>(v)); }
#endif
};

}  // namespace
}  // namespace twostep::crypto
