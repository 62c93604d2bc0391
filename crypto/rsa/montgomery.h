// Montgomery multiplication on IFMA, for several moduli side by side.
//
// A number has `kLimbs` limbs of 52 bits, and takes `kSpread` of each vector's eight words. Its limbs are
// dealt out to the vectors in turn: limb i is in vector i mod kVectors, at the number's word i / kVectors.
// Dividing by 2⁵² then only renames the vectors, and moves the words of a single one.
//
// With R = 2^(52·kLimbs) ≥ 4m, factors below 2m give a product below 2m, so nothing is ever subtracted.
#pragma once

#include "crypto/rsa/kernel.h"
#include "crypto/simd/vector.h"

#define TWOSTEP_UNROLL_LIMBS _Pragma("GCC unroll 20")

namespace twostep::crypto {
namespace {

template <class Isa, size_t kLimbs, size_t kSpread>
class Montgomery {
 public:
  using W = typename Isa::W;
  static constexpr size_t kWords = 8, kVectors = kLimbs / kSpread;
  static constexpr uint64_t kMask = (uint64_t{1} << kLimbBits) - 1;

  struct Number {
    W part[kVectors];
  };

  /// `product` = a·b / R modulo m, and may be one of them. `inverse` is that of −m modulo 2⁵², in each word.
  [[gnu::noinline]] static void multiply(Number& product, const Number& a, const Number& b, const Number& m,
                                         const W& inverse) {
    W limbs_of_b[kLimbs + 1];
    spread_limbs(b, limbs_of_b, std::make_index_sequence<kSpread>());
    limbs_of_b[kLimbs] = W{};

    Number sum;
    TWOSTEP_UNROLL_LIMBS
    for (size_t j = 0; j < kVectors; ++j) sum.part[j] = Isa::add_low52(W{}, a.part[j], limbs_of_b[0]);
    for (size_t i = 0; i < kLimbs; ++i) {
      // The speed is that of the chain from one quotient to the next, so all else is kept out of it.
      const W lowest = sum.part[0];
      const W quotient = spread<0>(Isa::add_low52(W{}, lowest, inverse));
      // Adding quotient·m rounds the lowest limb up to a multiple of 2⁵², so its carry is known beforehand.
      const W carry = only_first((lowest + kMask) >> kLimbBits);
      const W wrapped = move_down(Isa::add_low52(lowest, m.part[0], quotient));
      TWOSTEP_UNROLL_LIMBS
      for (size_t j = 0; j < kVectors; ++j) {
        // The high half of one row weighs as much as the low half of the next.
        const W rows =
            Isa::add_low52(Isa::add_high52(W{}, a.part[j], limbs_of_b[i]), a.part[j], limbs_of_b[i + 1]);
        const W next = j + 1 < kVectors ? Isa::add_low52(sum.part[j + 1] + rows, m.part[j + 1], quotient)
                                        : wrapped + rows;
        sum.part[j] = j == 0 ? next + Isa::add_high52(carry, m.part[0], quotient)
                             : Isa::add_high52(next, m.part[j], quotient);
      }
    }
    propagate_carries(sum);
    product = sum;
  }

 private:
  /// Each pass settles the limbs in one more of a number's words.
  TWOSTEP_INLINE static void propagate_carries(Number& number) {
    W carry{};
    TWOSTEP_UNROLL
    for (size_t pass = 0; pass < kSpread; ++pass) {
      TWOSTEP_UNROLL_LIMBS
      for (W& part : number.part) {
        const W total = part + carry;
        carry = total >> kLimbBits;
        part = total & kMask;
      }
      carry = move_up(carry);
    }
  }

  template <size_t... kWord>
  TWOSTEP_INLINE static void spread_limbs(const Number& number, W* limbs, std::index_sequence<kWord...>) {
    TWOSTEP_UNROLL_LIMBS
    for (size_t j = 0; j < kVectors; ++j)
      ((limbs[kWord * kVectors + j] = spread<kWord>(number.part[j])), ...);
  }

  // These act on each number's words alone. A source from `kWords` on is a zero.
  template <size_t kWord>
  TWOSTEP_INLINE static W spread(W w) {
    return permute<[](size_t i) { return i - i % kSpread + kWord; }>(w, w);
  }
  TWOSTEP_INLINE static W only_first(W w) {
    return permute<[](size_t i) { return i % kSpread == 0 ? i : kWords + i; }>(w, W{});
  }
  TWOSTEP_INLINE static W move_down(W w) {
    return permute<[](size_t i) { return i % kSpread == kSpread - 1 ? kWords + i : i + 1; }>(w, W{});
  }
  TWOSTEP_INLINE static W move_up(W w) {
    return permute<[](size_t i) { return i % kSpread == 0 ? kWords + i : i - 1; }>(w, W{});
  }
};

}  // namespace
}  // namespace twostep::crypto
