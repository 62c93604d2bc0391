// GHASH (SP 800-38D §6.4), computed as POLYVAL (RFC 8452 appendix A).
//
// The hash of blocks b1 … bn after a state s is (s + b1)·Hⁿ + b2·Hⁿ⁻¹ + … + bn·H. With the powers of H at
// hand the products are independent, and their sum needs only one reduction.
//
// With its bytes reversed, a block is an element of GF(2)[x] / (x¹²⁸ + x¹²⁷ + x¹²⁶ + x¹²¹ + 1) in the bit
// order that carry-less multiplication expects. There "·" is Montgomery's product a·b·x⁻¹²⁸, and the key is
// H times x.
#pragma once

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

/// The terms x¹²⁷ + x¹²⁶ + x¹²¹ of the modulus, over x⁶⁴.
inline constexpr uint64_t kGhashModulus = uint64_t{0xc2} << 56;

template <class Isa, class V = typename Isa::V>
TWOSTEP_INLINE V reverse_bytes(V v) {
  return Isa::shuffle_bytes(v, each_lane<V>(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203));
}

/// In each lane, the sum of the two halves of `a` and then that of `b`: Karatsuba's middle factors.
template <class V>
TWOSTEP_INLINE V middles(V a, V b) {
  // At 256 bits one of the two shuffles can be a blend, which more units can execute.
  if constexpr (kLanes<V> == 2) return pick<0, 1, 6, 7>(a, b) ^ pick<2, 3, 4, 5>(a, b);
  return low_halves(a, b) ^ high_halves(a, b);
}

/// Zeros ahead of a block leave its hash as it is.
template <class Isa, class V = typename Isa::V>
TWOSTEP_INLINE V in_last_lane(Block block) {
  return Isa::broadcast(block) & tabulate<V>([](size_t i) { return i / 4 == kLanes<V> - 1 ? ~0U : 0; });
}

/// An unreduced sum of products. Karatsuba's three multiplications instead of four break even on Intel, and
/// win on AMD, whose multiplier takes an instruction only every other cycle.
template <class Isa>
class Products {
  using V = typename Isa::V;

 public:
  TWOSTEP_INLINE void add(V a, V h) {
    accumulate(low_, Isa::clmul_low(a, h));
    accumulate(high_, Isa::clmul_high(a, h));
    accumulate(middle_, Isa::clmul_halves(middles(a, h)));
  }

  /// Adds a·ha + b·hb, given `middles(ha, hb)`.
  TWOSTEP_INLINE void add(V a, V ha, V b, V hb, V h_middles) {
    accumulate(low_, Isa::clmul_low(a, ha) ^ Isa::clmul_low(b, hb));
    accumulate(high_, Isa::clmul_high(a, ha) ^ Isa::clmul_high(b, hb));
    const V m = middles(a, b);
    accumulate(middle_, Isa::clmul_low(m, h_middles) ^ Isa::clmul_high(m, h_middles));
  }

  /// Adds a·ha + b·hb for single blocks, which share a vector if it has room.
  TWOSTEP_INLINE void add_blocks(Block a, Block ha, Block b, Block hb) {
    if constexpr (kLanes<V> == 1) {
      add(a, ha, b, hb, middles(ha, hb));
    } else {
      add(Isa::join(a, b), Isa::join(ha, hb));
    }
  }

  /// Each lane's sum, as a field element.
  TWOSTEP_INLINE V reduce() const { return high_ ^ shift_out(middle_ ^ high_ ^ low_ ^ shift_out(low_)); }

 private:
  /// Left to itself, a compiler gathers the additions at the end, and spills every product until then.
  TWOSTEP_INLINE static void accumulate(V& sum, V product) { Isa::pin(sum ^= product); }

  /// `v` over x⁶⁴, after adding the multiple of the modulus that clears its low half.
  TWOSTEP_INLINE static V shift_out(V v) {
    return rotate_words<2>(v) ^ Isa::clmul_low(v, V(Wide<V>{} + kGhashModulus));
  }

  V low_{}, middle_{}, high_{};
};

template <class Isa>
TWOSTEP_INLINE Block multiply(Block a, Block b) {
  Products<Isa> product;
  product.add(a, b);
  return product.reduce();
}

/// H to the powers `kCount` down to 1, the order in which consecutive blocks need them.
template <size_t kCount>
struct HashKey {
  Block descending[kCount];

  TWOSTEP_INLINE const Block* power(size_t exponent) const { return descending + kCount - exponent; }

  /// `encrypted_zero` is the standard's H.
  template <class Isa>
  void expand(Block encrypted_zero) {
    const Words h = to_words(reverse_bytes<Isa>(encrypted_zero));
    const uint64_t overflow = 0 - (h.high >> 63);
    descending[kCount - 1] =
        to_block({h.low << 1 ^ (overflow & 1), (h.high << 1 | h.low >> 63) ^ (overflow & kGhashModulus)});
    for (size_t i = 2; i <= kCount; ++i) {
      descending[kCount - i] = multiply<Isa>(*power(i / 2), *power(i - i / 2));
    }
  }
};

/// Hashes whole batches of `kVectors` vectors, in steps that fit between AES rounds.
///
/// The state is a vector of blocks that has the same hash as all the text so far. Each lane thus keeps to
/// itself, and no batch waits for a sum across the lanes, which is slow.
template <class Isa, size_t kVectors>
class BatchHasher {
  using V = typename Isa::V;
  static constexpr size_t kPairs = kVectors / 2;

 public:
  /// `powers` starts at H to the number of blocks in a batch.
  TWOSTEP_INLINE BatchHasher(const Block* powers, V state) : powers_(powers), state_(state) {
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kPairs; ++i) middles_[i] = middles(power(2 * i), power(2 * i + 1));
  }

  /// Names the batch that the next `kSteps` steps will hash.
  TWOSTEP_INLINE BatchHasher& start(const void* batch) {
    batch_ = static_cast<const uint8_t*>(batch);
    return *this;
  }

  static constexpr size_t kSteps = 9;

  TWOSTEP_INLINE void step(size_t index) {
    constexpr size_t kStride = (kSteps - 1) / kPairs;
    if (index == kSteps - 1) state_ = sum_.reduce() ^ text(kVectors - 1);
    if (index >= kSteps - 1 || index % kStride != 0) return;
    // The first pair goes last, because it alone waits for the previous batch.
    const size_t pair = kPairs - 1 - index / kStride;
    if (index == 0) sum_ = {};
    sum_.add(pair == 0 ? state_ : text(2 * pair - 1), power(2 * pair), text(2 * pair), power(2 * pair + 1),
             middles_[pair]);
  }

  TWOSTEP_INLINE void all_steps() {
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kSteps; ++i) step(i);
  }

  V state() const { return state_; }

 private:
  TWOSTEP_INLINE V power(size_t i) const { return Isa::broadcast(powers_[i * kLanes<V>]); }
  TWOSTEP_INLINE V text(size_t i) const { return reverse_bytes<Isa>(load<V>(batch_ + i * sizeof(V))); }

  const Block* powers_;
  const uint8_t* batch_ = nullptr;
  V state_;
  V middles_[kPairs];  // Cheap to derive for each record, and an idle connection need not store them.
  Products<Isa> sum_;
};

}  // namespace
}  // namespace twostep::crypto
