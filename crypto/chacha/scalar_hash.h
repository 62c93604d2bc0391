// Poly1305 over a record's ciphertext, in steps that fit between ChaCha20's rounds.
#pragma once

#include "crypto/chacha/poly1305.h"

namespace twostep::crypto {
namespace {

/// Hashes on the scalar unit, `kPerDoubleRound` blocks in each double round.
template <size_t kPerDoubleRound>
struct ScalarHash {
  /// Begins a `text` of `size` bytes, after what `keyed` has absorbed. Every `end` but the last will be a
  /// whole number of sets beyond the first, which is at `first`.
  TWOSTEP_INLINE void start(const Poly1305& keyed, const uint8_t* text, size_t /*first*/, size_t /*size*/) {
    poly = keyed;
    next = end = text;
  }

  TWOSTEP_INLINE void step(size_t slot) {
    if (slot < kPerDoubleRound && next < end) [[likely]] {
      poly.absorb(load<Words>(next));
      next += kBlockSize;
    }
  }

  /// Catches up with an `end` that is not the last.
  TWOSTEP_INLINE void finish() {
    poly.absorb(next, end);
    next = end;
  }

  /// The hash of all that comes before `end`.
  TWOSTEP_INLINE Poly1305 result() {
    finish();
    return poly;
  }

  Poly1305 poly{{}};
  const uint8_t* next = nullptr;
  const uint8_t* end = nullptr;  ///< Of the whole blocks that are ready to hash.
};

}  // namespace
}  // namespace twostep::crypto
