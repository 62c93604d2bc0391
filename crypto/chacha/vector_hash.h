// Poly1305 with one block in each 64-bit word of a vector, for CPUs whose ChaCha20 outruns the scalar hash.
//
// With n words, each takes every nth block, and multiplies by rⁿ before it adds the next. At the end the word
// that took the last block stays as it is, the one before it multiplies by r and so on, and their sum is the
// serial result.
#pragma once

#include "crypto/chacha/poly1305_field.h"
#include "crypto/chacha/scalar_hash.h"

namespace twostep::crypto {
namespace {

/// Works as `ScalarHash` does, to which it leaves short texts and the ends of long ones.
template <class Field>
class VectorHash : public ScalarHash<4>, FieldArithmetic<Field> {
 public:
  VectorHash() {}  // NOLINT(modernize-use-equals-default): a short text must not pay for zeroing the vectors.

  TWOSTEP_INLINE void start(const Poly1305& keyed, const uint8_t* text, size_t first, size_t size) {
    ScalarHash::start(keyed, text, first, size);
    is_wide_ = size > kBreakEven;
    if (is_wide_) widen(first % kGroupSize);
  }

  TWOSTEP_INLINE void step(size_t slot) {
    if (!is_wide_) [[unlikely]]
      return ScalarHash::step(slot);
    if (slot == 0 && has_ready(kGroupSize)) absorb_group();
  }

  TWOSTEP_INLINE void finish() {
    if (!is_wide_) return ScalarHash::finish();
    if (has_ready(kGroupSize)) absorb_groups();
  }

  TWOSTEP_INLINE Poly1305 result() {
    if (is_wide_) narrow();
    return ScalarHash::result();
  }

 private:
  using Base = FieldArithmetic<Field>;
  using Base::add_product, Base::plus, Base::split, Base::times;
  using typename Base::Factor, typename Base::Number, typename Base::W;
  static constexpr size_t kWords = sizeof(W) / sizeof(uint64_t);
  static constexpr size_t kGroupSize = kWords * kBlockSize;
  // Where the multiplications that set up the vectors are repaid.
  static constexpr size_t kBreakEven = 3 * kGroupSize;

  /// How many blocks of a group follow the one that this word takes.
  static constexpr size_t following(size_t word) { return kWords - 1 - (word / 2 + word % 2 * kWords / 2); }
  static constexpr W kLastWord = W{} - tabulate<W>([](size_t i) { return following(i) == 0; });

  TWOSTEP_INLINE bool has_ready(size_t size) const { return static_cast<size_t>(end - next) >= size; }

  /// The scalar unit hashes the `odd` bytes while the powers are computed.
  [[gnu::noinline]] void widen(size_t odd) {
    const Number powers = descending_powers(poly);
    one_group_ = Factor(first_word(powers));
    two_groups_ = Factor(times(one_group_.value, one_group_));
    TWOSTEP_UNROLL
    for (size_t i = 0; i < Base::kLimbs; ++i) {
      constexpr auto kFollower = [](size_t word) {
        return following(word) == 0 ? kWords : word == kWords - 2 ? 1 : word + 2;
      };
      weights_.limb[i] = permute<kFollower>(powers.limb[i], W{} + (i == 0 ? 1 : 0));
    }
    end += odd;
    ScalarHash::finish();
    h_ = split(kLastWord & poly.h0, kLastWord & poly.h1, kLastWord & poly.h2);
  }

  [[gnu::noinline]] void narrow() {
    absorb_groups();
    const Number h = times(h_, Factor(weights_));
    Base::join(poly, [&](size_t i) { return sum_words(h.limb[i]); });
  }

  TWOSTEP_INLINE void absorb_group() {
    h_ = plus(times(h_, one_group_), load_group(next));
    next += kGroupSize;
  }

  /// With no rounds to hide its latency, two groups share a reduction.
  [[gnu::noinline]] void absorb_groups() {
    Number h = h_;
    for (; has_ready(2 * kGroupSize); next += 2 * kGroupSize) {
      Field sum;
      add_product(sum, load_group(next), one_group_);
      add_product(sum, h, two_groups_);
      h = plus(sum.reduce(), load_group(next + kGroupSize));
    }
    h_ = h;
    if (has_ready(kGroupSize)) absorb_group();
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
    constexpr W kFollowing = tabulate<W>(following);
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

  bool is_wide_ = false;  // Until then the rest is undefined.
  Number h_;
  Number weights_;  // What each word of `h_` owes at the end.
  Factor one_group_, two_groups_;
};

}  // namespace
}  // namespace twostep::crypto
