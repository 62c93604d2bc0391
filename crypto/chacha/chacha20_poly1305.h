// ChaCha20-Poly1305 (RFC 8439 §2.8), for any vector width.
//
// The first batch of keystream brings the Poly1305 key along with the first blocks of text. From then on
// the hash trails the cipher by a batch when sealing, and keeps level with it when opening.
#pragma once

#include "crypto/chacha/chacha20.h"
#include "crypto/chacha/header_protection.h"
#include "crypto/chacha/poly1305.h"

namespace twostep::crypto {
namespace {

/// Hashes with the scalar Poly1305 during ChaCha20's rounds, `kPerDoubleRound` blocks in each.
template <size_t kPerDoubleRound>
struct StitchedHash {
  static constexpr size_t kStitched = kPerDoubleRound;
  TWOSTEP_INLINE static void absorb(Poly1305& poly, const uint8_t* from, const uint8_t* end) {
    poly.absorb(from, end);
  }
};

/// Hashes the whole text in a pass of its own. Stitching would gain nothing, as both passes keep the vector
/// units busy.
template <class VectorPoly>
struct SeparateHash : VectorPoly {
  static constexpr size_t kStitched = 0;
};

template <class Isa, class Hash>
class ChaCha20Poly1305 {
 public:
  static constexpr Kernel kernel(const char* name, CpuFeatures needs) {
    constexpr HeaderProtection kHeader = ChaChaHeaderProtection<Isa>::functions();
    Kernel result{name, Cipher::kChaCha20Poly1305, needs, expand, seal, open, kHeader};
    if constexpr (kStitched) result.seal_run = seal_run;
    return result;
  }

 private:
  using V = typename Isa::V;
  using Stream = ChaCha20<Isa>;
  using enum Direction;
  static constexpr size_t kBatchSize = Stream::kBatchSize;
  static constexpr bool kStitched = Hash::kStitched > 0;

  /// Poly1305, and the whole blocks of ciphertext that it is to hash during the next batch.
  struct Mac {
    Poly1305 poly{{}};
    const uint8_t* next = nullptr;
    const uint8_t* end = nullptr;

    TWOSTEP_INLINE void step(size_t slot) {
      if (slot < Hash::kStitched && next < end) [[likely]] {
        poly.absorb(load<Words>(next));
        next += kBlockSize;
      }
    }

    TWOSTEP_INLINE void finish() {
      if (kStitched) catch_up(end);
    }

    TWOSTEP_INLINE void catch_up(const uint8_t* until) {
      Hash::absorb(poly, next, until);
      next = until;
    }
  };

  /// A record that is encrypted but has no tag yet.
  struct Untagged {
    Mac mac;
    Words s{};  ///< The half of the one-time key that masks the tag.
  };

  static void expand(void* state, const uint8_t* key) {
    std::memcpy(state, key, key_size(Cipher::kChaCha20Poly1305));
  }

  static void seal(const void* state, const Message& m) {
    Idle idle;
    write_tag(m, encrypt(state, m, idle));
  }

  /// Alone, a record has nothing to hash during its first batch, and nothing to encrypt during its last
  /// hash. In a run each fills that gap for its neighbour.
  static void seal_run(const void* state, const Message* messages, size_t count) {
    Untagged previous;
    for (size_t i = 0; i < count; ++i) {
      const Untagged current = encrypt(state, messages[i], previous.mac);
      if (i > 0) write_tag(messages[i - 1], previous);
      previous = current;
    }
    write_tag(messages[count - 1], previous);
  }

  /// Does `other` during the first batch.
  template <class Work>
  TWOSTEP_INLINE static Untagged encrypt(const void* state, const Message& m, Work& other) {
    const size_t size = text_size<kSeal>(m);
    Stream stream(static_cast<const uint8_t*>(state), m.nonce);
    alignas(V) uint8_t keystream[kBatchSize];

    size_t done = at_most(size, kBatchSize - kChaChaBlockSize);
    stream.generate(kChaChaBlockSize + done, keystream, other);
    Mac mac{hash_aad(keystream, m), m.out, m.out};
    const auto s = load<Words>(keystream + kBlockSize);
    apply<kSeal>(m, 0, done, keystream + kChaChaBlockSize);
    for (; done + kBatchSize <= m.size; done += kBatchSize) {
      mac.end = m.out + done;
      stream.crypt_batch(m.in + done, m.out + done, mac);
    }
    if (done < size) {
      mac.end = m.out + done;
      stream.generate(size - done, keystream, mac);
      apply<kSeal>(m, done, size - done, keystream);
    }
    mac.end = m.out + whole_blocks(size);
    return {mac, s};
  }

  TWOSTEP_INLINE static void write_tag(const Message& m, Untagged record) {
    const size_t size = text_size<kSeal>(m);
    record.mac.catch_up(record.mac.end);
    store(m.out + size, finish_mac(record.mac.poly, partial_block(m.out, size), m.aad_size, size, record.s));
  }

  static bool open(const void* state, const Message& m) {
    const size_t size = m.size;
    Stream stream(static_cast<const uint8_t*>(state), m.nonce);
    alignas(V) uint8_t keystream[kBatchSize];

    // Ciphertext is always hashed before it is decrypted, since that may overwrite it.
    const Words last = partial_block(m.in, size);
    size_t done = opening_size(size);
    Idle idle;
    stream.generate(kChaChaBlockSize + done, keystream, idle);
    Mac mac{hash_aad(keystream, m), m.in, m.in};
    const auto s = load<Words>(keystream + kBlockSize);
    mac.catch_up(m.in + whole_blocks(kStitched ? done : size));
    apply<kOpen>(m, 0, done, keystream + kChaChaBlockSize);
    for (; done + kBatchSize <= size; done += kBatchSize) {
      mac.end = m.in + done + kBatchSize;
      stream.crypt_batch(m.in + done, m.out + done, mac);
    }
    if (done < size) {
      mac.end = m.in + whole_blocks(size);
      stream.generate(size - done, keystream, mac);
      apply<kOpen>(m, done, size - done, keystream);
    }
    return tag_matches(m, finish_mac(mac.poly, last, m.aad_size, size, s));
  }

  /// How much text to open with the first batch. Nothing can be stitched with the hash of that text, so
  /// it is only what whole batches would leave over, or a single set if that is nearly a batch.
  TWOSTEP_INLINE static size_t opening_size(size_t size) {
    const size_t with_key = kChaChaBlockSize + size;
    if (!kStitched || with_key <= kBatchSize) return at_most(size, kBatchSize - kChaChaBlockSize);
    const size_t sets = (with_key - 1) % kBatchSize / Stream::kSetSize + 1;
    return (sets < 4 ? sets : 1) * Stream::kSetSize - kChaChaBlockSize;
  }

  TWOSTEP_INLINE static Poly1305 hash_aad(const uint8_t* one_time_key, const Message& m) {
    Poly1305 poly(load<Words>(one_time_key));
    const size_t whole = whole_blocks(m.aad_size);
    if (whole > 0) {
      poly.start_with(load<Words>(m.aad));
      poly.absorb(m.aad + kBlockSize, m.aad + whole);
      if (whole < m.aad_size) poly.absorb(load_short(m.aad + whole, m.aad_size - whole));
    } else if (m.aad_size > 0) {
      poly.start_with(load_short(m.aad, m.aad_size));
    }
    return poly;
  }

  TWOSTEP_INLINE static Words finish_mac(Poly1305 poly, Words partial, size_t aad_size, size_t size,
                                         Words s) {
    if (size % kBlockSize != 0) poly.absorb(partial);
    poly.absorb({aad_size, size});
    return poly.finish(s);
  }

  /// What follows the whole blocks of ciphertext, padded with zeros. The tag's room makes the load safe.
  TWOSTEP_INLINE static Words partial_block(const uint8_t* ciphertext, size_t size) {
    const auto block = load<Words>(ciphertext + whole_blocks(size));
    const auto mask = first_bytes<Words>(size % kBlockSize);
    return {block.low & mask.low, block.high & mask.high};
  }

  /// Applies `count` bytes of keystream to the text at `offset`.
  template <Direction kDirection>
  TWOSTEP_INLINE static void apply(const Message& m, size_t offset, size_t count, const uint8_t* keystream) {
    const uint8_t* const in = m.in + offset;
    uint8_t* const out = m.out + offset;
    const size_t whole = at_most(count, m.size - offset) / sizeof(V) * sizeof(V);
    for (size_t i = 0; i < whole; i += sizeof(V)) store(out + i, load<V>(in + i) ^ load<V>(keystream + i));
    if (whole < count) crypt_last<Isa, kDirection>(m, offset + whole, load<V>(keystream + whole));
  }

  TWOSTEP_INLINE static size_t whole_blocks(size_t size) { return size / kBlockSize * kBlockSize; }
  TWOSTEP_INLINE static size_t at_most(size_t size, size_t limit) { return size < limit ? size : limit; }
};

}  // namespace
}  // namespace twostep::crypto
