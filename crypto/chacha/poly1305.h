// Poly1305 (RFC 8439 §2.5) on 64-bit words. It leaves the vector units free for ChaCha20.
//
// Each block does h = (h + block + 2¹²⁸)·r mod p, where p = 2¹³⁰ − 5, h = h0 + h1·2⁶⁴ + h2·2¹²⁸ and
// r = r0 + r1·2⁶⁴. Clamping makes r1 a multiple of 4, so r1·2¹²⁸ ≡ 5·r1/4, which we call s1:
//
//   h·r ≡ (h0·r0 + h1·s1) + (h0·r1 + h1·r0 + h2·s1)·2⁶⁴ + h2·r0·2¹²⁸
//
// Between blocks h2 ≤ 4. As r0 and r1 are below 2⁶⁰, the products of h2 fit one word, with room to spare.
#pragma once

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

using Uint128 = __uint128_t;

struct Poly1305 {
  uint64_t h0 = 0, h1 = 0, h2 = 0;
  uint64_t r0, r1, s1;

  /// `r` is the first half of the one-time key.
  TWOSTEP_INLINE explicit Poly1305(Words r)
      : r0(r.low & 0x0ffffffc0fffffff), r1(r.high & 0x0ffffffc0ffffffc), s1(r1 + (r1 >> 2)) {}

  TWOSTEP_INLINE void absorb(Words block) {
    add(block.low, block.high, 1);
    multiply();
  }

  /// Absorbs the whole blocks from `from` to `end`.
  TWOSTEP_INLINE void absorb(const uint8_t* from, const uint8_t* end) {
    for (; from < end; from += kBlockSize) absorb(load_words(from));
  }

  /// (h mod p) + s, where `s` is the second half of the one-time key.
  TWOSTEP_INLINE Words finish(Words s) {
    // h < 2p, and h ≥ p exactly when h + 5 reaches 2¹³⁰. Modulo 2¹²⁸, subtracting p is adding 5.
    Poly1305 trial = *this;
    trial.add(5, 0, 0);
    add(s.low, s.high, 0);
    add(5 * (trial.h2 >> 2), 0, 0);
    return {h0, h1};
  }

  TWOSTEP_INLINE static Words load_words(const uint8_t* from) {
    return {load<uint64_t>(from), load<uint64_t>(from + 8)};
  }

  // Compilers turn 128-bit carries into twice the instructions, or into branches, so these are assembly.
#if defined(__x86_64__)
  TWOSTEP_INLINE void add(uint64_t a0, uint64_t a1, uint64_t a2) {
    asm("add %[a0], %[h0]\n"
        "adc %[a1], %[h1]\n"
        "adc %[a2], %[h2]"
        : [h0] "+&r"(h0), [h1] "+&r"(h1), [h2] "+r"(h2)
        : [a0] "rme"(a0), [a1] "rme"(a1), [a2] "re"(a2)
        : "cc");
  }

  TWOSTEP_INLINE void multiply() {
    uint64_t low, high, carry, top, factor = h0;
    asm("mulx %[r1], %[low], %[top]\n"   // top:low = h0·r1
        "mulx %[r0], %[h0], %[carry]\n"  // carry:h0 = h0·r0
        "mov %[h1], %%rdx\n"
        "mulx %[r0], %[h1], %[high]\n"
        "add %[low], %[h1]\n"
        "adc %[high], %[top]\n"  // top:h1 = h0·r1 + h1·r0
        "mulx %[s1], %[low], %[high]\n"
        "mov %[h2], %%rdx\n"
        "imul %[s1], %%rdx\n"
        "imul %[r0], %[h2]\n"
        "add %%rdx, %[carry]\n"
        "add %[low], %[h0]\n"
        "adc %[high], %[carry]\n"  // carry:h0 = h0·r0 + h1·s1 + h2·s1·2⁶⁴
        "add %[carry], %[h1]\n"
        "adc %[h2], %[top]"
        : [h0] "=&r"(h0), [h1] "+&r"(h1), [h2] "+&r"(h2), [low] "=&r"(low), [high] "=&r"(high),
          [carry] "=&r"(carry), [top] "=&r"(top), "+&d"(factor)
        : [r0] "r"(r0), [r1] "r"(r1), [s1] "r"(s1)
        : "cc");
    set_top(top);
  }
#elif defined(__aarch64__)
  TWOSTEP_INLINE void add(uint64_t a0, uint64_t a1, uint64_t a2) {
    asm("adds %[h0], %[h0], %x[a0]\n"
        "adcs %[h1], %[h1], %x[a1]\n"
        "adc %[h2], %[h2], %x[a2]"
        : [h0] "+&r"(h0), [h1] "+&r"(h1), [h2] "+r"(h2)
        : [a0] "rZ"(a0), [a1] "rZ"(a1), [a2] "rZ"(a2)
        : "cc");
  }

  TWOSTEP_INLINE void multiply() {
    const Uint128 d0 = Uint128{h0} * r0 + Uint128{h1} * s1;
    const Uint128 d1 = Uint128{h0} * r1 + Uint128{h1} * r0 + (h2 * s1 + static_cast<uint64_t>(d0 >> 64));
    h0 = static_cast<uint64_t>(d0);
    h1 = static_cast<uint64_t>(d1);
    set_top(h2 * r0 + static_cast<uint64_t>(d1 >> 64));
  }
#endif

  /// Makes `top` the word at 2¹²⁸, and folds back what reaches 2¹³⁰ ≡ 5.
  TWOSTEP_INLINE void set_top(uint64_t top) {
    h2 = top & 3;
    add(5 * (top >> 2), 0, 0);
  }
};

}  // namespace
}  // namespace twostep::crypto
