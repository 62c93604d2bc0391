// QUIC's header protection with ChaCha20 (RFC 9001 §5.4.4). A sample is the counter and the nonce, so it is
// the last row of a block's input, and its mask is the start of the first row of the output.
#pragma once

#include "crypto/chacha/chacha20.h"

namespace twostep::crypto {
namespace {

template <class Isa>
class ChaChaHeaderProtection {
 public:
  static constexpr HeaderProtection functions() { return {expand, mask, mask_run}; }

 private:
  using V = typename Isa::V;
  using Rounds = ChaChaRounds<Isa>;
  static constexpr size_t kSetBlocks = kLanes<V>, kBatchBlocks = 4 * kSetBlocks;

  static void expand(void* state, const uint8_t* key) {
    std::memcpy(state, key, key_size(Cipher::kChaCha20Poly1305));
  }

  static Mask mask(const void* state, const uint8_t* sample) {
    V rows[] = {Isa::broadcast(load<Block>(sample))};
    by_rows(static_cast<const uint8_t*>(state), rows);
    return to_mask(load<Block>(rows));
  }

  static void mask_run(const void* state, const uint8_t* const* samples, Mask* masks, size_t count) {
    const auto* const key = static_cast<const uint8_t*>(state);
    for (; count >= kBatchBlocks; count -= kBatchBlocks, samples += kBatchBlocks, masks += kBatchBlocks) {
      mask_sets<4>(key, samples, masks, kBatchBlocks);
    }
    if (count == 0) return;
    // Spare lanes repeat the first sample.
    const uint8_t* padded[kBatchBlocks];
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kBatchBlocks; ++i) padded[i] = samples[i < count ? i : 0];
    if (count <= kSetBlocks) return mask_sets<1>(key, padded, masks, count);
    if (count <= 2 * kSetBlocks) return mask_sets<2>(key, padded, masks, count);
    mask_sets<4>(key, padded, masks, count);
  }

  /// Reads `kSets` whole sets of samples, and writes the first `count` masks.
  template <size_t kSets>
  [[gnu::noinline]] static void mask_sets(const uint8_t* key, const uint8_t* const* samples, Mask* masks,
                                          size_t count) {
    V rows[kSets];
    TWOSTEP_UNROLL
    for (size_t set = 0; set < kSets; ++set) rows[set] = Isa::gather(samples + set * kSetBlocks);
    if constexpr (kSets == 4) {
      by_words(key, rows);
    } else {
      by_rows(key, rows);
    }
    store_masks(masks, rows, count);
  }

  /// Replaces the last row of each set's input with the first row of its output.
  template <size_t kSets>
  TWOSTEP_INLINE static void by_rows(const uint8_t* key, V (&rows)[kSets]) {
    V sets[kSets][4];
    TWOSTEP_UNROLL
    for (size_t set = 0; set < kSets; ++set) {
      TWOSTEP_UNROLL
      for (size_t row = 0; row < 3; ++row) sets[set][row] = Rounds::fixed_row(key, row);
      sets[set][3] = rows[set];
    }
    Idle idle;
    Rounds::by_rows(sets, idle);
    TWOSTEP_UNROLL
    for (size_t set = 0; set < kSets; ++set) rows[set] = sets[set][0] + Rounds::fixed_row(key, 0);
  }

  /// The same for a batch.
  TWOSTEP_INLINE static void by_words(const uint8_t* key, V (&rows)[4]) {
    V x[16];
    TWOSTEP_UNROLL
    for (size_t i = 0; i < 12; ++i) x[i] = Rounds::fixed_word(key, i);
    transpose(rows, x + 12);
    Idle idle;
    Rounds::by_words(x, idle);
    transpose(x, rows);
    TWOSTEP_UNROLL
    for (V& row : rows) row += Rounds::fixed_row(key, 0);
  }
};

}  // namespace
}  // namespace twostep::crypto
