// Poly1305 with one block in each 64-bit word of a vector, for CPUs whose ChaCha20 outruns the scalar hash.
//
// With n words, each takes every nth block and multiplies by rⁿ. At the end the word that took the first
// block multiplies by rⁿ, the next by rⁿ⁻¹ and so on, and their sum is the serial result.
//
// A field type holds numbers modulo 2¹³⁰ − 5 as `kLimbs` limbs of `kBits` bits, and sums products of them.
// A reduced limb exceeds `kBits` by a hair at most, and a factor may be the sum of two reduced numbers.
#pragma once

#include "crypto/chacha/poly1305.h"

namespace twostep::crypto {
namespace {

template <class W, size_t kCount>
struct Limbs {
  W limb[kCount];
};

/// Five limbs, for the 32 by 32-bit multiplier. Ten products of 2²⁷·5·2²⁶ stay below 2⁶⁰.
template <class Isa>
class Radix26 {
 public:
  static constexpr size_t kLimbs = 5, kBits = 26;
  static constexpr uint64_t kWrap = 5;  ///< 2 to the power kLimbs·kBits, modulo p.
  using W = Wide<typename Isa::V>;
  using Number = Limbs<W, kLimbs>;

  TWOSTEP_INLINE void add_product(size_t column, W a, W b) { sum_.limb[column] += Isa::multiply32(a, b); }

  TWOSTEP_INLINE Number reduce() {
    // Two interleaved chains are one carry longer than a single chain, and half as deep.
    carry(3), carry(0), carry(4), carry(1), carry(2), carry(0), carry(3);
    return sum_;
  }

 private:
  TWOSTEP_INLINE void carry(size_t from) {
    const W excess = sum_.limb[from] >> kBits;
    sum_.limb[from] &= (uint64_t{1} << kBits) - 1;
    sum_.limb[(from + 1) % kLimbs] += from == kLimbs - 1 ? excess + (excess << 2) : excess;
  }

  Number sum_{};
};

/// Limbs of 44, 44 and 42 bits, for IFMA's 52 by 52-bit multiplier. No factor reaches 2⁴⁹.
template <class Isa>
class Radix44 {
 public:
  static constexpr size_t kLimbs = 3, kBits = 44;
  static constexpr uint64_t kWrap = 20;
  using W = Wide<typename Isa::V>;
  using Number = Limbs<W, kLimbs>;

  TWOSTEP_INLINE void add_product(size_t column, W a, W b) {
    low_[column] = Isa::add_low52(low_[column], a, b);
    high_[column] = Isa::add_high52(high_[column], a, b);
  }

  TWOSTEP_INLINE Number reduce() {
    constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
    // A high half weighs 2⁵²: 2⁸ in the next limb, or 2¹⁰ beyond the last.
    const W middle = low_[1] + (high_[0] << 8), top = low_[2] + (high_[1] << 8);
    const W excess = (top >> 42) + (high_[2] << 10);
    const W bottom = low_[0] + excess + (excess << 2);
    return {{bottom & kMask, (middle & kMask) + (bottom >> kBits), (top & kMask >> 2) + (middle >> kBits)}};
  }

 private:
  W low_[kLimbs]{}, high_[kLimbs]{};
};

template <class Field>
class VectorPoly1305 {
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
    gather(times(h, Factor(powers)), poly);
    poly.add(load<uint64_t>(end), load<uint64_t>(end + 8), 1);
  }

 private:
  using W = typename Field::W;
  using Number = typename Field::Number;
  static constexpr size_t kLimbs = Field::kLimbs, kBits = Field::kBits;
  static constexpr size_t kWords = sizeof(W) / sizeof(uint64_t);
  static constexpr size_t kGroupSize = kWords * kBlockSize;
  // Where the multiplications that set up a loop are repaid.
  static constexpr size_t kBreakEven = 3 * kGroupSize, kPairsBreakEven = 8 * kGroupSize;

  /// A number, ready to multiply by.
  struct Factor {
    TWOSTEP_INLINE explicit Factor(const Number& number) : value(number) {
      TWOSTEP_UNROLL
      for (size_t i = 0; i < kLimbs; ++i) {
        wrapped.limb[i] = (value.limb[i] + (value.limb[i] << 2)) * (Field::kWrap / 5);
      }
    }
    Number value, wrapped;
  };

  TWOSTEP_INLINE static void add_product(Field& sum, const Number& a, const Factor& b) {
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kLimbs; ++i) {
      TWOSTEP_UNROLL
      for (size_t j = 0; j < kLimbs; ++j) {
        sum.add_product((i + j) % kLimbs, a.limb[i], i + j < kLimbs ? b.value.limb[j] : b.wrapped.limb[j]);
      }
    }
  }

  TWOSTEP_INLINE static Number times(const Number& a, const Factor& b) {
    Field sum;
    add_product(sum, a, b);
    return sum.reduce();
  }

  TWOSTEP_INLINE static Number plus(Number a, const Number& b) {
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kLimbs; ++i) a.limb[i] += b.limb[i];
    return a;
  }

  /// The number low + high·2⁶⁴ + top·2¹²⁸.
  TWOSTEP_INLINE static Number split(W low, W high, W top) {
    Number number;
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kLimbs; ++i) {
      const size_t bit = i * kBits;
      W limb = bit < 64 ? low >> bit % 64 : high >> bit % 64;
      if (bit < 64 && bit + kBits > 64) limb |= high << (64 - bit);
      number.limb[i] = i < kLimbs - 1 ? limb & ((uint64_t{1} << kBits) - 1) : limb | top << (128 - bit);
    }
    return number;
  }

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

  /// Sets `poly`'s accumulator to the sum of all words.
  TWOSTEP_INLINE static void gather(const Number& number, Poly1305& poly) {
    Uint128 low = 0;
    uint64_t limb = 0;
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kLimbs; ++i) {
      limb = (limb >> kBits) + sum_words(number.limb[i]);
      low |= Uint128{limb & ((uint64_t{1} << kBits) - 1)} << i * kBits;
    }
    poly.h0 = static_cast<uint64_t>(low);
    poly.h1 = static_cast<uint64_t>(low >> 64);
    const uint64_t top = limb >> (128 - (kLimbs - 1) * kBits);
    poly.h2 = top & 3;
    poly.add(5 * (top >> 2), 0, 0);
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
