// The x86-64 instruction sets. A kernel enables only the extensions whose members it calls.
//
//   Narrow                 the instruction set for single blocks
//   broadcast              a block in every lane
//   join                   two blocks in the first two lanes, with zeros after them
//   gather                 in each lane, the block that the next pointer names
//   load_partial           fewer bytes than a vector, padded with zeros
//   store_partial          fewer bytes than a vector
//   store_blocks           the same, but free to write on to the end of the last block
//   shuffle_bytes          in each lane, the bytes that the pattern names
//   rotate                 each word, to the left
//   pin                    emits nothing, but keeps the compiler from moving the computation of a value
//   aes_round, aes_last    see Aes::encrypt
//   clmul_low, _high       in each lane, the carry-less product of the low halves; of the high halves
//   clmul_halves           in each lane, the carry-less product of its own two halves
//   multiply32             in each 64-bit word, the product of the low 32 bits
//   add_low52, add_high52  `sum` plus the low or high 52 bits of a 52 by 52-bit product
#pragma once

// GCC 12.2 warns about the operands that its own AVX-512 intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

struct Xmm : OneLane {
  using Narrow = Xmm;
  static constexpr bool kAesAddsKeyLast = true;

  TWOSTEP_INLINE static V shuffle_bytes(V v, V pattern) { return _mm_shuffle_epi8(v, pattern); }
  TWOSTEP_INLINE static void pin(V& v) { asm volatile("" : "+x"(v)); }

  TWOSTEP_INLINE static V aes_round(V v, V key) { return _mm_aesenc_si128(v, key); }
  TWOSTEP_INLINE static V aes_last(V v, V key) { return _mm_aesenclast_si128(v, key); }
  TWOSTEP_INLINE static V clmul_low(V a, V b) { return _mm_clmulepi64_si128(a, b, 0x00); }
  TWOSTEP_INLINE static V clmul_high(V a, V b) { return _mm_clmulepi64_si128(a, b, 0x11); }
  TWOSTEP_INLINE static V clmul_halves(V v) { return _mm_clmulepi64_si128(v, v, 0x10); }
};

struct Ymm {
  using V = Vector<32>;
  using Narrow = Xmm;

  TWOSTEP_INLINE static V broadcast(Block block) { return _mm256_broadcastsi128_si256(block); }
  TWOSTEP_INLINE static V join(Block first, Block second) { return _mm256_set_m128i(second, first); }
  TWOSTEP_INLINE static V gather(const uint8_t* const* blocks) {
    return join(load<Block>(blocks[0]), load<Block>(blocks[1]));
  }

  TWOSTEP_INLINE static V load_partial(const uint8_t* from, size_t size) {
    if (size < kBlockSize) return _mm256_zextsi128_si256(Xmm::load_partial(from, size));
    return join(load<Block>(from), Xmm::load_partial(from + kBlockSize, size - kBlockSize));
  }
  TWOSTEP_INLINE static void store_partial(uint8_t* to, V v, size_t size) {
    Block block = _mm256_castsi256_si128(v);
    if (size >= kBlockSize) {
      store(to, block);
      to += kBlockSize, size -= kBlockSize, block = _mm256_extracti128_si256(v, 1);
    }
    Xmm::store_partial(to, block, size);
  }
  TWOSTEP_INLINE static void store_blocks(uint8_t* to, V v, size_t size) {
    size > kBlockSize ? store(to, v) : store(to, Block(_mm256_castsi256_si128(v)));
  }

  TWOSTEP_INLINE static V shuffle_bytes(V v, V pattern) { return _mm256_shuffle_epi8(v, pattern); }
  template <int kBits>
  TWOSTEP_INLINE static V rotate(V v) {
    if (kBits % 8 != 0) return v << kBits | v >> (32 - kBits);
    V pattern = tabulate<V>([](size_t i) { return std::rotl(0x03020100U, kBits) + i % 4 * 0x04040404; });
#ifdef __clang__
    asm("" : "+x"(pattern));  // Clang trades one shuffle that it can see through for two or more.
#endif
    return shuffle_bytes(v, pattern);
  }
  TWOSTEP_INLINE static void pin(V& v) { asm volatile("" : "+x"(v)); }

  TWOSTEP_INLINE static V aes_round(V v, V key) { return _mm256_aesenc_epi128(v, key); }
  TWOSTEP_INLINE static V aes_last(V v, V key) { return _mm256_aesenclast_epi128(v, key); }
  TWOSTEP_INLINE static V clmul_low(V a, V b) { return _mm256_clmulepi64_epi128(a, b, 0x00); }
  TWOSTEP_INLINE static V clmul_high(V a, V b) { return _mm256_clmulepi64_epi128(a, b, 0x11); }
  TWOSTEP_INLINE static V clmul_halves(V v) { return _mm256_clmulepi64_epi128(v, v, 0x10); }
};

#ifdef __AVX512F__
struct Zmm {
  using V = Vector<64>;
  using Narrow = Xmm;

  TWOSTEP_INLINE static V broadcast(Block block) { return _mm512_broadcast_i32x4(block); }
  TWOSTEP_INLINE static V join(Block first, Block second) {
    return _mm512_zextsi256_si512(Ymm::join(first, second));
  }
  TWOSTEP_INLINE static V gather(const uint8_t* const* blocks) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(Ymm::gather(blocks)), Ymm::gather(blocks + 2), 1);
  }

  TWOSTEP_INLINE static V load_partial(const uint8_t* from, size_t size) {
    return _mm512_maskz_loadu_epi8((uint64_t{1} << size) - 1, from);
  }
  TWOSTEP_INLINE static void store_partial(uint8_t* to, V v, size_t size) {
    _mm512_mask_storeu_epi8(to, (uint64_t{1} << size) - 1, v);
  }
  TWOSTEP_INLINE static void store_blocks(uint8_t* to, V v, size_t size) { store_partial(to, v, size); }

  TWOSTEP_INLINE static V shuffle_bytes(V v, V pattern) { return _mm512_shuffle_epi8(v, pattern); }
  template <int kBits>
  TWOSTEP_INLINE static V rotate(V v) {
    return _mm512_rol_epi32(v, kBits);
  }
  TWOSTEP_INLINE static void pin(V& v) { asm volatile("" : "+v"(v)); }

  TWOSTEP_INLINE static V aes_round(V v, V key) { return _mm512_aesenc_epi128(v, key); }
  TWOSTEP_INLINE static V aes_last(V v, V key) { return _mm512_aesenclast_epi128(v, key); }
  TWOSTEP_INLINE static V clmul_low(V a, V b) { return _mm512_clmulepi64_epi128(a, b, 0x00); }
  TWOSTEP_INLINE static V clmul_high(V a, V b) { return _mm512_clmulepi64_epi128(a, b, 0x11); }
  TWOSTEP_INLINE static V clmul_halves(V v) { return _mm512_clmulepi64_epi128(v, v, 0x10); }

  using W = Wide<V>;
  TWOSTEP_INLINE static W multiply32(W a, W b) { return _mm512_mul_epu32(a, b); }
  TWOSTEP_INLINE static W add_low52(W sum, W a, W b) { return _mm512_madd52lo_epu64(sum, a, b); }
  TWOSTEP_INLINE static W add_high52(W sum, W a, W b) { return _mm512_madd52hi_epu64(sum, a, b); }
};
#endif

}  // namespace
}  // namespace twostep::crypto
