// AES-GCM (SP 800-38D) with a 12-byte nonce, for any vector width.
//
// A record is some whole batches and a tail of at most one batch. Each batch's AES rounds are stitched with
// the hash of a batch: its own when opening, the previous one when sealing. The tail, the lengths and
// whatever came before the tail share one reduction, so a short record needs no other.
#pragma once

#include <new>

#include "crypto/gcm/aes.h"
#include "crypto/gcm/ghash.h"
#include "crypto/gcm/header_protection.h"

namespace twostep::crypto {
namespace {

/// `kVectors` in flight must cover the latency of an AES round and still fit the registers.
template <class Isa, size_t kVectors, Cipher kCipher>
class Gcm {
 public:
  static constexpr Kernel kernel(const char* name, CpuFeatures needs) {
    static_assert(sizeof(Gcm) <= AeadKey::kStateSize);
    static_assert(kLongestPrefix <= kBatchSize && kBatchSize <= kJoinedSize);
    return {
        name, kCipher, needs, expand, seal, open, AesHeaderProtection<Isa, kVectors, kRounds>::functions()};
  }

 private:
  using V = typename Isa::V;
  using Narrow = typename Isa::Narrow;
  static constexpr size_t kRounds = kCipher == Cipher::kAes128Gcm ? 10 : 14;
  static constexpr size_t kBatchBlocks = kVectors * kLanes<V>;
  static constexpr size_t kBatchSize = kBatchBlocks * kBlockSize;
  using Counters = Counter<Isa, kBatchBlocks>;
  using Hasher = BatchHasher<Isa, kVectors>;

  static void expand(void* state, const uint8_t* key) {
    Gcm& self = *new (state) Gcm;
    self.aes_.template expand<Narrow>(key);
    self.hash_key_.template expand<Narrow>(self.encrypt_block(Block{}));
  }

  static void seal(const void* state, const Message& m) {
    const Block tag = static_cast<const Gcm*>(state)->template crypt<Direction::kSeal>(m);
    store(m.out + text_size<Direction::kSeal>(m), tag);
  }

  static bool open(const void* state, const Message& m) {
    return tag_matches(m, to_words(static_cast<const Gcm*>(state)->template crypt<Direction::kOpen>(m)));
  }

  /// Encrypts or decrypts the text, and returns its tag.
  template <Direction kDirection>
  TWOSTEP_INLINE Block crypt(const Message& m) const {
    const size_t size = text_size<kDirection>(m);
    const Block nonce =
        low_halves(to_block({load<uint64_t>(m.nonce), 0}), Block{load<uint32_t>(m.nonce + 8)});
    const Block tag_mask = encrypt_block(nonce ^ Block{0, 0, 0, 1 << 24});
    Counters counter(nonce);
    const size_t tail = size <= kBatchSize ? 0 : (size - 1) / kBatchSize * kBatchSize;
    const Block* const powers = hash_key_.power((size - tail + kBlockSize - 1) / kBlockSize + 1);
    Block aad = fold_aad(m);
    Products<Isa> sum;
    if (tail > 0) {
      const V earlier = crypt_batches<kDirection>(counter, m, tail, in_last_lane<Isa>(aad));
      sum.add(earlier, load<V>(powers - kLanes<V>));
      aad = Block{};
    }
    V keystream[kVectors];
    tail_keystream(counter, size - tail, keystream);
    sum.add_blocks(aad, powers[-1], to_block({8 * size, 8 * m.aad_size}), *hash_key_.power(1));
    crypt_tail<kDirection>(m, tail, keystream, sum, powers);
    return tag_mask ^ reverse_bytes<Narrow>(xor_lanes(sum.reduce()));
  }

  /// Returns `hash` after the ciphertext of `size` bytes, which are one or more whole batches.
  template <Direction kDirection>
  TWOSTEP_INLINE V crypt_batches(Counters& counter, const Message& m, size_t size, V hash) const {
    uint8_t* const out = m.out;
    Hasher hasher(hash_key_.power(kBatchBlocks), hash);
    V written[kVectors];
    if constexpr (kDirection == Direction::kSeal) {
      // The hash reads a copy: `out` is seldom aligned, and loading an unaligned vector soon after its store
      // stalls.
      crypt_batch(counter, text_at<kDirection>(m, 0), out, written, Idle{});
      const uint8_t* in = text_at<kDirection>(m, kBatchSize);
      for (size_t at = kBatchSize; at < size; at += kBatchSize, in += kBatchSize) {
        crypt_batch(counter, in, out + at, written, hasher.start(written));
      }
      hasher.start(written).all_steps();
    } else {
      const uint8_t* const in = m.in;
      for (size_t at = 0; at < size; at += kBatchSize) {
        crypt_batch(counter, in + at, out + at, written, hasher.start(in + at));
      }
    }
    return hasher.state();
  }

  /// Writes the result to both `out` and `copy`, once `other` is done.
  template <class Work>
  TWOSTEP_INLINE void crypt_batch(Counters& counter, const uint8_t* in, uint8_t* out, V (&copy)[kVectors],
                                  Work&& other) const {
    V keystream[kVectors];
    counter.fill(keystream, aes_);
    counter.next_batch();
    aes_.template encrypt<Isa>(keystream, other);
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kVectors; ++i) {
      copy[i] = keystream[i] ^ load<V>(in + i * sizeof(V));
      store(out + i * sizeof(V), copy[i]);
    }
  }

  /// Encrypts as few counters as cover `size` bytes.
  template <size_t kCount = 1>
  TWOSTEP_INLINE void tail_keystream(const Counters& counter, size_t size, V* keystream) const {
    if constexpr (kCount < kVectors) {
      if (size > kCount * sizeof(V)) return tail_keystream<kCount + 1>(counter, size, keystream);
    }
    V blocks[kCount];
    counter.fill(blocks, aes_);
    aes_.template encrypt<Isa>(blocks);
    TWOSTEP_UNROLL
    for (size_t i = 0; i < kCount; ++i) keystream[i] = blocks[i];
  }

  /// Applies `keystream` to the text from `offset` on, and adds the ciphertext's products to `sum`.
  template <Direction kDirection>
  TWOSTEP_INLINE static void crypt_tail(const Message& m, size_t offset, const V* keystream,
                                        Products<Isa>& sum, const Block* power) {
    const size_t size = text_size<kDirection>(m);
    const uint8_t* in = text_at<kDirection>(m, offset);
    uint8_t* const out = m.out;
    for (; offset + sizeof(V) < size; offset += sizeof(V), in += sizeof(V), power += kLanes<V>) {
      const V input = load<V>(in), output = input ^ *keystream++;
      store(out + offset, output);
      sum.add(reverse_bytes<Isa>(kDirection == Direction::kSeal ? output : input), load<V>(power));
    }
    const V last = crypt_last<Isa, kDirection>(m, offset, in, *keystream);
    sum.add(reverse_bytes<Isa>(last), load<V>(power));
  }

  /// The hash of the AAD, short of its last multiplication by H. For TLS that is just the padded AAD.
  TWOSTEP_INLINE Block fold_aad(const Message& m) const {
    const uint8_t* aad = m.aad;
    size_t size = m.aad_size;
    Block folded{};
    for (; size > kBlockSize; size -= kBlockSize, aad += kBlockSize) {
      folded = times_h(folded ^ reverse_bytes<Narrow>(load<Block>(aad)));
    }
    return folded ^
           reverse_bytes<Narrow>(size == kBlockSize ? load<Block>(aad) : Narrow::load_partial(aad, size));
  }

  TWOSTEP_INLINE Block times_h(Block block) const { return multiply<Narrow>(block, *hash_key_.power(1)); }

  TWOSTEP_INLINE Block encrypt_block(Block block) const { return aes_.template encrypt_block<Narrow>(block); }

  // The powers cover a batch, a vector before it and the lengths. They come first: a partial last vector
  // loads past H¹ into the round keys, which it multiplies by its padding of zeros.
  HashKey<kLanes<V> + kBatchBlocks + 1> hash_key_;
  Aes<kRounds> aes_;
};

}  // namespace
}  // namespace twostep::crypto
