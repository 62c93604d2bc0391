// AES (FIPS 197) in counter mode, on the CPU's round instructions.
#pragma once

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

template <size_t kRounds>
struct Aes {
  Block round_keys[kRounds + 1];

  /// FIPS 197 §5.2, four words at a time.
  template <class Isa>
  void expand(const uint8_t* key) {
    constexpr size_t kKeyBlocks = kRounds == 10 ? 1 : 2;
    constexpr uint32_t kRoundConstants[] = {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36};
    std::memcpy(round_keys, key, kKeyBlocks * kBlockSize);
    TWOSTEP_UNROLL
    for (size_t i = kKeyBlocks; i <= kRounds; ++i) {
      const bool rotates = i % kKeyBlocks == 0;
      // With one word in all four columns ShiftRows does nothing, so a last round is SubWord.
      const Block word = Isa::shuffle_bytes(round_keys[i - 1], Block{} + (rotates ? 0x0c0f0e0d : 0x0f0e0d0c));
      Block sums = round_keys[i - kKeyBlocks];
      sums ^= pick<0, 4, 5, 6>(Block{}, sums);
      sums ^= low_halves(Block{}, sums);
      round_keys[i] =
          sums ^ (rotates ? kRoundConstants[i / kKeyBlocks - 1] : 0) ^ Isa::aes_last(word, Block{});
    }
  }

  /// What each block needs before `encrypt`. An x86 round ends by adding its key, so the first key is added
  /// here; an ARM round starts with it, so the last key is added at the end.
  template <class Isa, class V = typename Isa::V>
  TWOSTEP_INLINE V whiten(V blocks) const {
    return Isa::Narrow::kAesAddsKeyLast ? blocks ^ Isa::broadcast(round_keys[0]) : blocks;
  }

  /// Encrypts whitened blocks. `other.step(round)` runs after each round but the last, so that its
  /// instructions fill the execution units that AES leaves idle.
  template <class Isa, size_t kCount, class Work = Idle, class V = typename Isa::V>
  TWOSTEP_INLINE void encrypt(V (&blocks)[kCount], Work&& other = {}) const {
    constexpr bool kKeyLast = Isa::Narrow::kAesAddsKeyLast;
    const Block* const keys = opaque(round_keys + (kKeyLast ? 1 : 0));
    TWOSTEP_UNROLL
    for (size_t round = 0; round < kRounds - 1; ++round) {
      const V key = Isa::broadcast(keys[round]);
      TWOSTEP_UNROLL
      for (V& v : blocks) Isa::pin(v = Isa::aes_round(v, key));
      other.step(round);
    }
    const V key = Isa::broadcast(keys[kRounds - 1]);
    TWOSTEP_UNROLL
    for (V& v : blocks) {
      v = Isa::aes_last(v, key);
      if constexpr (!kKeyLast) v ^= Isa::broadcast(round_keys[kRounds]);
    }
  }

  template <class Narrow>
  TWOSTEP_INLINE Block encrypt_block(Block block) const {
    Block blocks[] = {whiten<Narrow>(block)};
    encrypt<Narrow>(blocks);
    return blocks[0];
  }
};

/// GCM's counter blocks (SP 800-38D §7.1), a batch at a time. Block 1 masks the tag, and the text starts
/// at 2.
template <class Isa, size_t kBatchBlocks>
class Counter {
  static_assert(std::has_single_bit(kBatchBlocks));
  using V = typename Isa::V;

 public:
  /// `nonce` ends in a zero word.
  explicit Counter(Block nonce) : base_(Isa::broadcast(nonce)) {}

  /// Fills `blocks` with the start of the current batch, whitened for `aes`.
  template <size_t kCount, size_t kRounds>
  TWOSTEP_INLINE void fill(V (&blocks)[kCount], const Aes<kRounds>& aes) const {
    const V first = aes.template whiten<Isa>(big_endian(base_));
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      // The base is a multiple of the batch, so adding a smaller offset carries nowhere. One exclusive or
      // then does the work of an addition, a byte swap and the whitening.
      const bool carries = 2 + (i + 1) * kLanes<V> > kBatchBlocks;
      blocks[i] =
          carries ? aes.template whiten<Isa>(big_endian(base_ + offsets(i))) : first ^ offsets(i) << 24;
    }
  }

  TWOSTEP_INLINE void next_batch() { base_ += each_lane<V>(0, 0, 0, kBatchBlocks); }

 private:
  TWOSTEP_INLINE static V offsets(size_t vector) {
    constexpr V kFirst = tabulate<V>([](size_t i) { return i % 4 == 3 ? 2 + i / 4 : 0; });
    return kFirst + each_lane<V>(0, 0, 0, kLanes<V>) * static_cast<uint32_t>(vector);
  }

  TWOSTEP_INLINE static V big_endian(V v) {
    return Isa::shuffle_bytes(v, each_lane<V>(0x03020100, 0x07060504, 0x0b0a0908, 0x0c0d0e0f));
  }

  V base_;  ///< The nonce and a little-endian count of the blocks in earlier batches.
};

}  // namespace
}  // namespace twostep::crypto
