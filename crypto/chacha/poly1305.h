// Poly1305 (RFC 8439 §2.5) on 64-bit words. It leaves the vector units free for ChaCha20.
//
// Each block does h = (h + block + 2¹²⁸)·r mod p, where p = 2¹³⁰ − 5, h = h0 + h1·2⁶⁴ + h2·2¹²⁸ and
// r = r0 + r1·2⁶⁴. Clamping makes r1 a multiple of 4, so r1·2¹²⁸ ≡ 5·r1/4, which we call s1:
//
//   h·r ≡ (h0·r0 + h1·s1) + (h0·r1 + h1·r0 + h2·s1)·2⁶⁴ + h2·r0·2¹²⁸
//
// The speed is that of the chain from one h to the next, and two things shorten it. The multiplication is
// put off until the next block, whose addition then hides among those of the product. And the part of the
// product at 2¹³⁰ ≡ 5 is folded back without waiting for carries from below. That leaves h2 ≤ 7, and with
// r0, r1 < 2⁶⁰ no single word below reaches 12·2⁶⁰.
#pragma once

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

using Uint128 = __uint128_t;

/// The CPU's own words. The proofs run the same templates over symbols.
struct Registers {
  using Word = uint64_t;
  using DoubleWord = Uint128;
  using Pair = Words;

  // Compilers turn 128-bit carries into twice the instructions, or into branches, so these are assembly.
#if defined(__x86_64__)
#ifdef __clang__
#define TWOSTEP_ADDEND "re"  // Offered memory, Clang would spill a register to get there.
#else
#define TWOSTEP_ADDEND "rme"
#endif
  TWOSTEP_INLINE static void add(uint64_t& h0, uint64_t& h1, uint64_t& h2, uint64_t a0, uint64_t a1,
                                 uint64_t a2) {
    asm("add %[a0], %[h0]\n"
        "adc %[a1], %[h1]\n"
        "adc %[a2], %[h2]"
        : [h0] "+&r"(h0), [h1] "+&r"(h1), [h2] "+r"(h2)
        : [a0] TWOSTEP_ADDEND(a0), [a1] TWOSTEP_ADDEND(a1), [a2] "re"(a2)
        : "cc");
  }

  /// Volatile keeps the products in the order written, which saves a cycle on a single multiplier.
  TWOSTEP_INLINE static Words product(uint64_t a, uint64_t b) {
    Words result{};
    asm volatile("mulx %3, %0, %1" : "=r"(result.low), "=r"(result.high) : "d"(a), "r"(b));
    return result;
  }
#elif defined(__aarch64__)
  TWOSTEP_INLINE static void add(uint64_t& h0, uint64_t& h1, uint64_t& h2, uint64_t a0, uint64_t a1,
                                 uint64_t a2) {
    asm("adds %[h0], %[h0], %x[a0]\n"
        "adcs %[h1], %[h1], %x[a1]\n"
        "adc %[h2], %[h2], %x[a2]"
        : [h0] "+&r"(h0), [h1] "+&r"(h1), [h2] "+r"(h2)
        : [a0] "rZ"(a0), [a1] "rZ"(a1), [a2] "rZ"(a2)
        : "cc");
  }

  TWOSTEP_INLINE static Words product(uint64_t a, uint64_t b) {
    return {a * b, static_cast<uint64_t>(Uint128{a} * b >> 64)};
  }
#endif
};

template <class Machine>
struct BasicPoly1305 {
  using Word = typename Machine::Word;
  using Pair = typename Machine::Pair;

  Word h0 = 0, h1 = 0, h2 = 0;  ///< Yet to be multiplied by r.
  Word r0, r1, s1;

  /// `r` is the first half of the one-time key.
  TWOSTEP_INLINE explicit BasicPoly1305(Pair r)
      : r0(r.low & 0x0ffffffc0fffffff), r1(r.high & 0x0ffffffc0ffffffc), s1(r1 + (r1 >> 2)) {}

  /// Absorbs the very first block, which needs no multiplication.
  TWOSTEP_INLINE void start_with(Pair block) { h0 = block.low, h1 = block.high, h2 = 1; }

  TWOSTEP_INLINE void absorb(Pair block) { multiply_add(block, 1); }

  /// Absorbs the whole blocks from `from` to `end`.
  TWOSTEP_INLINE void absorb(const uint8_t* from, const uint8_t* end) {
    for (; from < end; from += kBlockSize) absorb(load<Pair>(from));
  }

  /// The tag, where `s` is the second half of the one-time key.
  TWOSTEP_INLINE Pair finish(Pair s) {
    multiply_add({}, 0);
    return reduce_and_add(s);
  }

  /// (h mod p + s) mod 2¹²⁸.
  TWOSTEP_INLINE Pair reduce_and_add(Pair s) {
    // h < 2p, and h ≥ p exactly when h + 5 reaches 2¹³⁰. Modulo 2¹²⁸, subtracting p is adding 5.
    BasicPoly1305 trial = *this;
    trial.add(5, 0, 0);
    add(s.low, s.high, 0);
    add(5 * (trial.h2 >> 2), 0, 0);
    return {h0, h1};
  }

  /// h = h·r + block + pad·2¹²⁸.
  TWOSTEP_INLINE void multiply_add(Pair block, uint64_t pad) {
    const Pair h0_r1 = Machine::product(h0, r1), h0_r0 = Machine::product(h0, r0);
    const Pair h1_s1 = Machine::product(h1, s1), h1_r0 = Machine::product(h1, r0);
    const Word top = h0_r1.high + h1_r0.high + h2 * r0;
    const Word middle = h0_r0.high + h2 * s1 + h1_s1.high;
    h0 = h0_r0.low, h1 = h1_r0.low, h2 = top & 3;
    if (pad != 0) add(block.low, block.high, pad);
    add(h1_s1.low, h0_r1.low, 0);
    add(5 * (top >> 2), middle, 0);
  }

  TWOSTEP_INLINE void add(Word a0, Word a1, Word a2) { Machine::add(h0, h1, h2, a0, a1, a2); }
};

using Poly1305 = BasicPoly1305<Registers>;

}  // namespace
}  // namespace twostep::crypto
