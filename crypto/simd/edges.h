// The ragged ends of a record: nonce, partial blocks, suffix, tag and header mask. Nothing here touches a
// byte outside its buffer, and every branch is on a length.
#pragma once

#include "crypto/kernel.h"
#include "crypto/simd/vector.h"

namespace twostep::crypto {
namespace {

enum class Direction { kSeal, kOpen };

/// Work to stitch between a cipher's rounds, when there is none.
struct Idle {
  TWOSTEP_INLINE void step(size_t /*index*/) {}
  TWOSTEP_INLINE void finish() {}
};

/// A block in two general-purpose registers.
struct Words {
  uint64_t low, high;
};

TWOSTEP_INLINE Block to_block(Words words) { return Block(Wide<Block>{words.low, words.high}); }
TWOSTEP_INLINE Words to_words(Block block) { return {Wide<Block>(block)[0], Wide<Block>(block)[1]}; }

/// Reads fewer than 16 bytes, with loads that overlap, and pads them with zeros.
TWOSTEP_INLINE Words load_short(const uint8_t* from, size_t size) {
  if (size >= 8) return {load<uint64_t>(from), load<uint64_t>(from + size - 8) >> 8 >> 8 * (15 - size)};
  if (size >= 4)
    return {load<uint32_t>(from) | uint64_t{load<uint32_t>(from + size - 4)} << 8 * (size - 4), 0};
  if (size == 0) return {0, 0};
  const auto byte = [&](size_t i) { return uint64_t{from[i]} << 8 * i; };
  return {byte(0) | byte(size / 2) | byte(size - 1), 0};
}

/// Writes fewer than 16 bytes.
TWOSTEP_INLINE void store_short(uint8_t* to, Words words, size_t size) {
  uint64_t word = words.low;
  if (size >= 8) {
    store(to, word);
    to += 8, size -= 8, word = words.high;
  }
  if (size >= 4) {
    store(to, static_cast<uint32_t>(word));
    store(to + size - 4, static_cast<uint32_t>(word >> 8 * (size - 4)));
  } else if (size > 0) {
    to[0] = static_cast<uint8_t>(word);
    to[size / 2] = static_cast<uint8_t>(word >> 8 * (size / 2));
    to[size - 1] = static_cast<uint8_t>(word >> 8 * (size - 1));
  }
}

/// A mask of the first `size` bytes.
template <class V>
TWOSTEP_INLINE V first_bytes(size_t size) {
  alignas(64) static constexpr int64_t kOnesThenZeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  return load<V>(reinterpret_cast<const uint8_t*>(kOnesThenZeros) + 64 - size);
}

/// The size of the ciphertext.
template <Direction kDirection>
TWOSTEP_INLINE size_t text_size(const Message& m) {
  return m.size + (kDirection == Direction::kSeal && m.has_suffix ? 1 : 0);
}

/// Where the text from `offset` on is read. That is 0, for the first batch alone, or else past any prefix.
template <Direction kDirection>
TWOSTEP_INLINE const uint8_t* text_at(const Message& m, size_t offset) {
  if (kDirection == Direction::kOpen) return m.in + offset;
  return offset < m.prefix_size ? m.out : m.in + (offset - m.prefix_size);
}

/// Applies `keystream` to the last vector of the text, which starts at `offset`, is read `from` there, and
/// may be partial or end in the suffix. Returns its ciphertext, padded with zeros.
template <class Isa, Direction kDirection, class V = typename Isa::V>
TWOSTEP_INLINE V crypt_last(const Message& m, size_t offset, const uint8_t* from, V keystream) {
  const size_t in_size = m.size - offset, out_size = text_size<kDirection>(m) - offset;
  uint8_t* const to = m.out + offset;
  V in = in_size == sizeof(V) ? load<V>(from) : Isa::load_partial(from, in_size);
  if (out_size != in_size) {
    in |= (first_bytes<V>(out_size) ^ first_bytes<V>(in_size)) & (m.suffix * uint32_t{0x01010101});
  }
  V out = in ^ keystream;
  if (out_size == sizeof(V)) {
    store(to, out);
  } else if constexpr (kDirection == Direction::kSeal) {
    out &= first_bytes<V>(out_size);
    Isa::store_blocks(to, out, out_size);  // What spills over lands where the tag will go.
  } else {
    Isa::store_partial(to, out, out_size);
  }
  return kDirection == Direction::kSeal ? out : in;
}

TWOSTEP_INLINE bool tag_matches(const Message& m, Words tag) {
  const auto expected = load<Words>(m.in + m.size);
  return ((tag.low ^ expected.low) | (tag.high ^ expected.high)) == 0;
}

TWOSTEP_INLINE Mask to_mask(Block block) { return load<Mask>(&block); }

/// Writes the start of each of the first `count` lanes.
template <class V, size_t kVectors>
TWOSTEP_INLINE void store_masks(Mask* masks, const V (&vectors)[kVectors], size_t count) {
  const auto* const lanes = reinterpret_cast<const uint8_t*>(vectors);
  TWOSTEP_UNROLL
  for (size_t i = 0; i < kVectors * kLanes<V>; ++i) {
    if (i < count) std::memcpy(masks + i, lanes + i * kBlockSize, sizeof(Mask));
  }
}

/// What instruction sets with 16-byte vectors have in common.
struct OneLane {
  using V = Block;

  TWOSTEP_INLINE static V broadcast(Block block) { return block; }
  TWOSTEP_INLINE static V gather(const uint8_t* const* blocks) { return load<Block>(blocks[0]); }
  TWOSTEP_INLINE static V load_partial(const uint8_t* from, size_t size) {
    return to_block(load_short(from, size));
  }
  TWOSTEP_INLINE static void store_partial(uint8_t* to, V v, size_t size) {
    store_short(to, to_words(v), size);
  }
  TWOSTEP_INLINE static void store_blocks(uint8_t* to, V v, size_t /*size*/) { store(to, v); }
};

}  // namespace
}  // namespace twostep::crypto
