// ChaCha20-Poly1305 (RFC 8439 §2.8), for any vector width.
//
// The first batch of keystream brings the Poly1305 key along with the first blocks of text. From then on
// the hash trails the cipher by a batch when sealing, and keeps level with it when opening.
#pragma once

#include "crypto/chacha/chacha20.h"
#include "crypto/chacha/header_protection.h"
#include "crypto/chacha/scalar_hash.h"

namespace twostep::crypto {
namespace {

template <class Isa, class Hash>
class ChaCha20Poly1305 {
 public:
  static constexpr Kernel kernel(const char* name, CpuFeatures needs) {
    static_assert(kLongestPrefix + kChaChaBlockSize <= kBatchSize && kBatchSize <= kJoinedSize);
    constexpr HeaderProtection kHeader = ChaChaHeaderProtection<Isa>::functions();
    return {name, Cipher::kChaCha20Poly1305, needs, expand, seal, open, kHeader, seal_run};
  }

 private:
  using V = typename Isa::V;
  using Stream = ChaCha20<Isa>;
  using enum Direction;
  static constexpr size_t kBatchSize = Stream::kBatchSize, kLongestPass = Stream::kLongestPass;

  /// A record that is encrypted but has no tag yet.
  struct Untagged {
    Hash hash;
    Words s{};  ///< The half of the one-time key that masks the tag.
  };

  static void expand(void* state, const uint8_t* key) {
    std::memcpy(state, key, key_size(Cipher::kChaCha20Poly1305));
  }

  static void seal(const void* state, const Message& m) {
    Idle idle;
    Untagged record;
    encrypt(state, m, record, idle);
    write_tag(m, record);
  }

  /// Alone, a record has nothing to hash during its first batch, and nothing to encrypt during its last
  /// hash. In a run each fills that gap for its neighbour.
  static void seal_run(const void* state, const Message* messages, size_t count) {
    Untagged records[2];
    for (size_t i = 0; i < count; ++i) {
      Untagged& previous = records[(i + 1) % 2];
      encrypt(state, messages[i], records[i % 2], previous.hash);
      if (i > 0) write_tag(messages[i - 1], previous);
    }
    write_tag(messages[count - 1], records[(count - 1) % 2]);
  }

  /// Does `other` during the first batch.
  template <class Work>
  TWOSTEP_INLINE static void encrypt(const void* state, const Message& m, Untagged& record, Work& other) {
    const size_t size = text_size<kSeal>(m);
    Stream stream(static_cast<const uint8_t*>(state), m.nonce);
    alignas(V) uint8_t keystream[kLongestPass];

    size_t done = kChaChaBlockSize + size <= kLongestPass ? size : kBatchSize - kChaChaBlockSize;
    stream.generate(kChaChaBlockSize + done, keystream, other);
    record.s = load<Words>(keystream + kBlockSize);
    apply<kSeal>(m, 0, done, keystream + kChaChaBlockSize);
    Local<Hash> hash = record.hash;
    hash.start(hash_aad(keystream, m), m.out, whole_blocks(done), size);
    for (; done + kLongestPass <= m.size; done += kBatchSize) {
      hash.end = m.out + done;
      stream.crypt_batch(text_at<kSeal>(m, done), m.out + done, hash);
    }
    if (done < size) {
      hash.end = m.out + done;
      stream.generate(size - done, keystream, hash);
      apply<kSeal>(m, done, size - done, keystream);
    }
    hash.end = m.out + whole_blocks(size);
    record.hash = hash;
  }

  TWOSTEP_INLINE static void write_tag(const Message& m, Untagged& record) {
    const size_t size = text_size<kSeal>(m);
    store(m.out + size,
          finish_mac(record.hash.result(), partial_block(m.out, size), m.aad_size, size, record.s));
  }

  static bool open(const void* state, const Message& m) {
    const size_t size = m.size;
    Stream stream(static_cast<const uint8_t*>(state), m.nonce);
    alignas(V) uint8_t keystream[kLongestPass];

    // Ciphertext is always hashed before it is decrypted, since that may overwrite it.
    const Words last = partial_block(m.in, size);
    size_t done = opening_size(size);
    Idle idle;
    stream.generate(kChaChaBlockSize + done, keystream, idle);
    const auto s = load<Words>(keystream + kBlockSize);
    Hash hash;
    hash.start(hash_aad(keystream, m), m.in, whole_blocks(done), size);
    hash.end = m.in + whole_blocks(done);
    hash.finish();
    size_t last_pass = 0;  // Its text waits for the end of the hash.
    const uint8_t* unused = keystream + kChaChaBlockSize;
    if (done < size) {
      apply<kOpen>(m, 0, done, unused);
      for (; done + kLongestPass <= size; done += kBatchSize) {
        hash.end = m.in + done + kBatchSize;
        stream.crypt_batch(m.in + done, m.out + done, hash);
      }
      hash.end = m.in + whole_blocks(size);
      if (done < size) stream.generate(size - done, keystream, hash);
      last_pass = done, unused = keystream;
    }
    const Poly1305 poly = hash.result();
    apply<kOpen>(m, last_pass, size - last_pass, unused);
    return tag_matches(m, finish_mac(poly, last, m.aad_size, size, s));
  }

  /// How much text to open with the first batch. Nothing can be stitched with the hash of that text, so
  /// it is only what whole batches would leave over, or a single set if that is nearly a batch. What the last
  /// pass can take along is left to it.
  TWOSTEP_INLINE static size_t opening_size(size_t size) {
    const size_t with_key = kChaChaBlockSize + size;
    if (with_key <= kLongestPass) return size;
    const size_t sets = (with_key - 1) % kBatchSize / Stream::kSetSize + 1;
    if (kBatchSize + sets * Stream::kSetSize <= kLongestPass) return kBatchSize - kChaChaBlockSize;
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
    const uint8_t* const in = text_at<kDirection>(m, offset);
    uint8_t* const out = m.out + offset;
    const size_t whole = at_most(count, m.size - offset) / sizeof(V) * sizeof(V);
    for (size_t i = 0; i < whole; i += sizeof(V)) store(out + i, load<V>(in + i) ^ load<V>(keystream + i));
    if (whole < count) crypt_last<Isa, kDirection>(m, offset + whole, in + whole, load<V>(keystream + whole));
  }

  TWOSTEP_INLINE static size_t whole_blocks(size_t size) { return size / kBlockSize * kBlockSize; }
  TWOSTEP_INLINE static size_t at_most(size_t size, size_t limit) { return size < limit ? size : limit; }
};

}  // namespace
}  // namespace twostep::crypto
