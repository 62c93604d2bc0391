// Arithmetic modulo 2¹³⁰ − 5, with one number in each 64-bit word of a vector.
//
// A field type holds numbers as `kLimbs` limbs of `kBits` bits, and sums products of them. A reduced limb
// exceeds `kBits` by half at most, and a factor may be the sum of two reduced numbers.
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
  using W = typename Isa::W;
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
  using W = typename Isa::W;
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
struct FieldArithmetic {
  using W = typename Field::W;
  using Number = typename Field::Number;
  static constexpr size_t kLimbs = Field::kLimbs, kBits = Field::kBits;

  /// A number, ready to multiply by.
  struct Factor {
    Factor() = default;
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

  /// Sets `poly`'s accumulator to the number whose limbs are `limb_at(0)` and so on.
  template <class Machine, class LimbAt>
  TWOSTEP_INLINE static void join(BasicPoly1305<Machine>& poly, LimbAt limb_at) {
    using Word = typename Machine::Word;
    using DoubleWord = typename Machine::DoubleWord;
    DoubleWord low = 0;
    Word limb = 0;
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kLimbs; ++i) {
      limb = (limb >> kBits) + limb_at(i);
      low |= DoubleWord{limb & ((uint64_t{1} << kBits) - 1)} << i * kBits;
    }
    poly.h0 = static_cast<Word>(low);
    poly.h1 = static_cast<Word>(low >> 64);
    const Word top = limb >> (128 - (kLimbs - 1) * kBits);
    poly.h2 = top & 3;
    poly.add(5 * (top >> 2), 0, 0);
  }
};

}  // namespace
}  // namespace twostep::crypto
