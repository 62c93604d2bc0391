// QUIC's header protection with AES (RFC 9001 §5.4.3): a mask is the start of the encrypted sample.
#pragma once

#include <new>

#include "crypto/gcm/aes.h"

namespace twostep::crypto {
namespace {

template <class Isa, size_t kVectors, size_t kRounds>
class AesHeaderProtection {
 public:
  static constexpr HeaderProtection functions() {
    static_assert(sizeof(Key) <= HeaderKey::kStateSize);
    return {expand, mask, mask_run};
  }

 private:
  using Key = Aes<kRounds>;
  using Narrow = typename Isa::Narrow;

  static void expand(void* state, const uint8_t* key) { (new (state) Key)->template expand<Narrow>(key); }

  static Mask mask(const void* state, const uint8_t* sample) {
    return to_mask(static_cast<const Key*>(state)->template encrypt_block<Narrow>(load<Block>(sample)));
  }

  /// What whole batches leave over goes a vector at a time. Those are independent, so the CPU overlaps them.
  static void mask_run(const void* state, const uint8_t* const* samples, Mask* masks, size_t count) {
    const Key& key = *static_cast<const Key*>(state);
    size_t done = mask_groups<Isa, kVectors>(key, samples, masks, 0, count);
    done = mask_groups<Isa, 1>(key, samples, masks, done, count);
    mask_groups<Narrow, 1>(key, samples, masks, done, count);
  }

  /// Goes on from sample `done` while `kCount` vectors can be filled, and returns where it stopped.
  template <class Width, size_t kCount, class V = typename Width::V>
  TWOSTEP_INLINE static size_t mask_groups(const Key& key, const uint8_t* const* samples, Mask* masks,
                                           size_t done, size_t count) {
    for (; count - done >= kCount * kLanes<V>; done += kCount * kLanes<V>) {
      V blocks[kCount];
      TWOSTEP_UNROLL
      for (size_t i = 0; i < kCount; ++i) {
        blocks[i] = key.template whiten<Width>(Width::gather(samples + done + i * kLanes<V>));
      }
      key.template encrypt<Width>(blocks);
      store_masks(masks + done, blocks, kCount * kLanes<V>);
    }
    return done;
  }
};

}  // namespace
}  // namespace twostep::crypto
