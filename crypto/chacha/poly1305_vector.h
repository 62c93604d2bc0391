// Poly1305 with one block in each 64-bit word of a vector, for CPUs whose ChaCha20 outruns the scalar hash.
//
// With n words, each takes every nth block and multiplies by rⁿ. At the end the word that took the first
// block multiplies by rⁿ, the next by rⁿ⁻¹ and so on, and their sum is the serial result.
#pragma once

#include "crypto/chacha/poly1305_field.h"

namespace twostep::crypto {
namespace {

template <class Field>
class VectorPoly1305 : FieldArithmetic<Field> {
 public:
  /// Absorbs the whole blocks from `from` to `end` into `poly`.
  static void absorb(Poly1305& poly, const uint8_t* from, const uint8_t* end) {
    const auto size = static_cast<size_t>(end - from);
    if (size <= kBreakEven) return poly.absorb(from, end);
    // The odd blocks go first, so that the scalar unit hashes them while the powers are computed. The very
    // last block is only added, as `poly` expects.
    const Number powers = descending_powers(poly);
    end -= kBlockSize;
    const size_t odd = (size - kBlockSize) % kGroupSize;
    poly.absorb(from, from + odd);
    poly.multiply_add({}, 0);
    from += odd;

    const Factor one_group(first_word(powers));
    Number h = plus(load_group(from), split(W{poly.h0}, W{poly.h1}, W{poly.h2}));
    from += kGroupSize;
    if (size >= kPairsBreakEven) {
      const Factor two_groups(times(one_group.value, one_group));
      for (; from + kGroupSize < end; from += 2 * kGroupSize) {
        Field sum;
        add_product(sum, load_group(from), one_group);
        add_product(sum, h, two_groups);
        h = plus(sum.reduce(), load_group(from + kGroupSize));
      }
    }
    for (; from < end; from += kGroupSize) h = plus(times(h, one_group), load_group(from));
    h = times(h, Factor(powers));
    Base::join(poly, [&](size_t i) { return sum_words(h.limb[i]); });
    poly.add(load<uint64_t>(end), load<uint64_t>(end + 8), 1);
  }

 private:
  using Base = FieldArithmetic<Field>;
  using Base::add_product, Base::plus, Base::split, Base::times;
  using typename Base::Factor, typename Base::Number, typename Base::W;
  static constexpr size_t kWords = sizeof(W) / sizeof(uint64_t);
  static constexpr size_t kGroupSize = kWords * kBlockSize;
  // Where the multiplications that set up a loop are repaid.
  static constexpr size_t kBreakEven = 3 * kGroupSize, kPairsBreakEven = 8 * kGroupSize;

  /// Even words take the blocks of the first vector, odd words those of the second.
  TWOSTEP_INLINE static Number load_group(const uint8_t* from) {
    const W a = load<W>(from), b = load<W>(from + sizeof(W));
    return split(low_halves(a, b), high_halves(a, b), W{} + 1);
  }

  TWOSTEP_INLINE static Number first_word(Number number) {
    TWOSTEP_UNROLL
    for (W& limb : number.limb) limb = permute<[](size_t) { return 0; }>(limb, limb);
    return number;
  }

  /// In each word, r to the power of one more than the number of blocks that follow it in a group.
  TWOSTEP_INLINE static Number descending_powers(const Poly1305& poly) {
    constexpr W kFollowing = tabulate<W>([](size_t i) { return kWords - 1 - (i / 2 + i % 2 * kWords / 2); });
    Number powers = split(W{} + poly.r0, W{} + poly.r1, W{});
    TWOSTEP_UNROLL
    for (size_t bit = 1; bit < kWords; bit *= 2) {
      // The first word holds r to the power `bit`. Words without that bit multiply by one instead.
      const W chosen = W((kFollowing & bit) != 0);
      Number factor = first_word(powers);
      TWOSTEP_UNROLL
      for (W& limb : factor.limb) limb &= chosen;
      factor.limb[0] |= ~chosen & 1;
      powers = times(powers, Factor(factor));
    }
    return powers;
  }

  template <size_t kDistance = kWords / 2>
  TWOSTEP_INLINE static uint64_t sum_words(W w) {
    if constexpr (kDistance == 0) {
      return w[0];
    } else {
      return sum_words<kDistance / 2>(w + permute<[](size_t i) { return i ^ kDistance; }>(w, w));
    }
  }
};

}  // namespace
}  // namespace twostep::crypto
