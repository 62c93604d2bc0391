// ChaCha20-Poly1305 (RFC 8439 §2.8), for any vector width.
//
// The first batch of keystream brings the Poly1305 key along with the first blocks of text. From then on
// the hash trails the cipher by a batch when sealing, and keeps level with it when opening.
#pragma once

#include "crypto/chacha/chacha20.h"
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
    return {name, Cipher::kChaCha20Poly1305, needs, expand, seal, open};
  }

 private:
  using V = typename Isa::V;
  using Stream = ChaCha20<Isa>;
  static constexpr size_t kBatchSize = Stream::kBatchSize;
  static constexpr bool kStitched = Hash::kStitched > 0;

  /// Poly1305, and the whole blocks of ciphertext that it may hash next.
  struct Mac {
    Poly1305 poly{{}};
    const uint8_t* next = nullptr;
    const uint8_t* end = nullptr;

    TWOSTEP_INLINE void step(size_t slot) {
      if (slot < Hash::kStitched && next < end) [[likely]] {
        poly.absorb(Poly1305::load_words(next));
        next += kBlockSize;
      }
    }

    TWOSTEP_INLINE void catch_up(const uint8_t* until) {
      if (next >= until) return;
      Poly1305 copy = poly;
      Hash::absorb(copy, next, until);
      poly = copy, next = until;
    }
  };

  static void expand(void* state, const uint8_t* key) {
    std::memcpy(state, key, key_size(Cipher::kChaCha20Poly1305));
  }

  static void seal(const void* state, const Message& m) {
    constexpr Direction kSeal = Direction::kSeal;
    const size_t size = text_size<kSeal>(m);
    Stream stream(static_cast<const uint8_t*>(state), m.nonce);
    alignas(V) uint8_t keystream[kBatchSize];
    Mac mac;

    size_t done = at_most(size, kBatchSize - kChaChaBlockSize);
    stream.generate(kChaChaBlockSize + done, reinterpret_cast<V*>(keystream), mac);
    const Words s = start_mac(mac, keystream, m, m.out);
    apply<kSeal>(m, 0, done, keystream + kChaChaBlockSize);
    while (done < size) {
      const size_t count = at_most(size - done, kBatchSize);
      mac.end = m.out + done;
      stream.generate(count, reinterpret_cast<V*>(keystream), mac);
      if (kStitched) mac.catch_up(mac.end);
      apply<kSeal>(m, done, count, keystream);
      done += count;
    }
    mac.catch_up(m.out + whole_blocks(size));
    const Words tag = finish_mac(mac.poly, partial_block(m.out, size), m.aad_size, size, s);
    store(m.out + size, tag.low);
    store(m.out + size + 8, tag.high);
  }

  static bool open(const void* state, const Message& m) {
    constexpr Direction kOpen = Direction::kOpen;
    const size_t size = m.size;
    Stream stream(static_cast<const uint8_t*>(state), m.nonce);
    alignas(V) uint8_t keystream[kBatchSize];
    Mac mac;

    // Ciphertext is always hashed before it is decrypted, since that may overwrite it.
    const Words last = partial_block(m.in, size);
    size_t done = opening_size(size);
    stream.generate(kChaChaBlockSize + done, reinterpret_cast<V*>(keystream), mac);
    const Words s = start_mac(mac, keystream, m, m.in);
    mac.end = m.in + whole_blocks(size);
    mac.catch_up(kStitched ? m.in + whole_blocks(done) : mac.end);
    apply<kOpen>(m, 0, done, keystream + kChaChaBlockSize);
    while (done < size) {
      const size_t count = at_most(size - done, kBatchSize);
      stream.generate(count, reinterpret_cast<V*>(keystream), mac);
      if (kStitched) mac.catch_up(m.in + whole_blocks(done + count));
      apply<kOpen>(m, done, count, keystream);
      done += count;
    }
    return tag_matches(m, to_block(finish_mac(mac.poly, last, m.aad_size, size, s)));
  }

  /// How much text to open with the first batch. Nothing can be stitched with the hash of that text, so
  /// it is only what whole batches would leave over.
  TWOSTEP_INLINE static size_t opening_size(size_t size) {
    const size_t with_key = kChaChaBlockSize + size;
    if (!kStitched || with_key <= kBatchSize) return at_most(size, kBatchSize - kChaChaBlockSize);
    const size_t sets = (with_key - 1) % kBatchSize / Stream::kSetSize + 1;
    return sets * Stream::kSetSize - kChaChaBlockSize;
  }

  /// Keys the MAC from keystream block 0 and hashes the AAD. Returns the half of the key that masks the tag.
  TWOSTEP_INLINE static Words start_mac(Mac& mac, const uint8_t* keystream, const Message& m,
                                        const uint8_t* ciphertext) {
    Poly1305 poly(Poly1305::load_words(keystream));
    const size_t whole = whole_blocks(m.aad_size);
    poly.absorb(m.aad, m.aad + whole);
    if (whole < m.aad_size) poly.absorb(load_short(m.aad + whole, m.aad_size - whole));
    mac = {poly, ciphertext, ciphertext};
    return Poly1305::load_words(keystream + kBlockSize);
  }

  TWOSTEP_INLINE static Words finish_mac(Poly1305 poly, Words partial, size_t aad_size, size_t size,
                                         Words s) {
    if (size % kBlockSize != 0) poly.absorb(partial);
    poly.absorb({aad_size, size});
    return poly.finish(s);
  }

  /// What follows the whole blocks of ciphertext, padded with zeros. The tag's room makes the load safe.
  TWOSTEP_INLINE static Words partial_block(const uint8_t* ciphertext, size_t size) {
    return to_words(load<Block>(ciphertext + whole_blocks(size)) & first_bytes<Block>(size % kBlockSize));
  }

  /// Applies `count` bytes of keystream to the text at `offset`.
  template <Direction kDirection>
  TWOSTEP_INLINE static void apply(const Message& m, size_t offset, size_t count, const uint8_t* keystream) {
    const uint8_t* const in = m.in + offset;
    uint8_t* const out = m.out + offset;
    const size_t whole = at_most(count, m.size - offset) / sizeof(V) * sizeof(V);
    const auto apply_at = [&](size_t i) { store(out + i, load<V>(in + i) ^ load<V>(keystream + i)); };
    if (whole == kBatchSize) {
      TWOSTEP_UNROLL
      for (size_t i = 0; i < kBatchSize; i += sizeof(V)) apply_at(i);
      return;
    }
    for (size_t i = 0; i < whole; i += sizeof(V)) apply_at(i);
    if (whole < count) crypt_last<Isa, kDirection>(m, offset + whole, load<V>(keystream + whole));
  }

  TWOSTEP_INLINE static size_t whole_blocks(size_t size) { return size / kBlockSize * kBlockSize; }
  TWOSTEP_INLINE static size_t at_most(size_t size, size_t limit) { return size < limit ? size : limit; }
};

}  // namespace
}  // namespace twostep::crypto
