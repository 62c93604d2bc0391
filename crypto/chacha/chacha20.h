// The ChaCha20 keystream (RFC 8439 §2.3), in two layouts.
//
// By rows, four vectors hold one block in each lane. That needs shuffles between rounds, but wastes little
// on a short record. By words, sixteen vectors hold one block in each word, and are shuffled only at the end.
#pragma once

#include <type_traits>

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

inline constexpr size_t kChaChaBlockSize = 64;

/// A copy that can live in registers, or a reference to what is too large for them.
template <class T>
using Local = std::conditional_t<sizeof(T) <= 64, T, T&>;

/// The twenty rounds, and the three rows of input that a key fixes. ChaCha20::generate describes `other`.
template <class Isa>
class ChaChaRounds {
  using V = typename Isa::V;

 public:
  /// One of the first three rows, in every lane.
  TWOSTEP_INLINE static V fixed_row(const uint8_t* key, size_t row) {
    if (row == 0) return each_lane<V>(kSigma[0], kSigma[1], kSigma[2], kSigma[3]);
    return Isa::broadcast(load<Block>(key + (row - 1) * kBlockSize));
  }

  /// One of the first twelve words, in every word.
  TWOSTEP_INLINE static V fixed_word(const uint8_t* key, size_t i) {
    if (i < 4) return V{} + kSigma[i];
    return V{} + load<uint32_t>(key + 4 * (i - 4));
  }

  template <size_t kSets, class Work>
  TWOSTEP_INLINE static void by_rows(V (&sets)[kSets][4], Work& other) {
    for (size_t round = 0; round < kDoubleRounds; ++round) {
      // Each set trails the last by a line, so that they do not all want the shifters at once.
      TWOSTEP_UNROLL
      for (size_t line = 0; line < 8 + kSets - 1; ++line) {
        TWOSTEP_UNROLL
        for (size_t set = 0; set < kSets; ++set) {
          if (line - set < 8) mix_rows(line - set, sets[set]);
        }
        if (line % 2 == 1) other.step(line / 2);
      }
    }
  }

  /// Mixes `sets` by rows meanwhile.
  template <size_t kSets = 0, class Work>
  TWOSTEP_INLINE static void by_words(V (&x)[16], Work& other, V (*sets)[4] = nullptr) {
    for (size_t round = 0; round < kDoubleRounds; ++round) {
      TWOSTEP_UNROLL
      for (size_t line = 0; line < 8; line += 2) {
        mix_words(line, x);
        TWOSTEP_UNROLL
        for (size_t i = 0; i != 2 * kSets; ++i) mix_rows(line + i % 2, sets[i / 2]);
        other.step(line / 2);
      }
    }
  }

 private:
  static constexpr size_t kDoubleRounds = 10;
  static constexpr uint32_t kSigma[] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};

  /// One of the four lines of a quarter round (RFC 8439 §2.1).
  TWOSTEP_INLINE static void mix(size_t line, V& a, V& b, V& c, V& d) {
    if (line == 0) a += b, d = Isa::template rotate<16>(d ^ a);
    if (line == 1) c += d, b = Isa::template rotate<12>(b ^ c);
    if (line == 2) a += b, d = Isa::template rotate<8>(d ^ a);
    if (line == 3) c += d, b = Isa::template rotate<7>(b ^ c);
  }

  /// One of the eight lines of a double round on a set. After each round, columns turn into diagonals or
  /// back. Row b stays put, since it is the last to be ready and the first to be needed.
  TWOSTEP_INLINE static void mix_rows(size_t line, V (&set)[4]) {
    auto& [a, b, c, d] = set;
    mix(line % 4, a, b, c, d);
    Isa::pin(line % 2 == 0 ? d : b);
    if (line == 3) a = rotate_words<3>(a), d = rotate_words<2>(d), c = rotate_words<1>(c);
    if (line == 7) a = rotate_words<1>(a), d = rotate_words<2>(d), c = rotate_words<3>(c);
  }

  /// Two of the eight lines of a double round on sixteen words: first on their columns, then on the
  /// diagonals.
  TWOSTEP_INLINE static void mix_words(size_t line, V (&x)[16]) {
    const auto at = [line](size_t row, size_t column) { return 4 * row + (column + row * (line / 4)) % 4; };
    TWOSTEP_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      mix(line % 4, x[i], x[at(1, i)], x[at(2, i)], x[at(3, i)]);
      mix(line % 4 + 1, x[i], x[at(1, i)], x[at(2, i)], x[at(3, i)]);
      Isa::pin(x[at(1, i)]);
    }
  }
};

template <class Isa>
class ChaCha20 {
  using V = typename Isa::V;
  using Rounds = ChaChaRounds<Isa>;

 public:
  /// A set is the blocks that four vectors hold, and a batch is four sets.
  static constexpr size_t kSetSize = 4 * sizeof(V), kBatchSize = 4 * kSetSize;

  /// AVX-512 has the registers for two more sets beside a batch, which spares a record's end a pass of its
  /// own.
  static constexpr size_t kLongestPass = kBatchSize + (kLanes<V> == 4 ? 2 * kSetSize : 0);

  /// Key and nonce are read again for each batch, which is cheaper than keeping them anywhere.
  TWOSTEP_INLINE ChaCha20(const uint8_t* key, const uint8_t* nonce) : key_(key), nonce_(nonce) {}

  /// Writes the next `size` bytes of keystream, at most `kLongestPass`, rounded up to whole sets.
  /// `other.step(0)`, `step(1)` and so on, at least four, run within each double round on the units that it
  /// leaves idle, and `other.finish()` after the last.
  template <class Work>
  TWOSTEP_INLINE void generate(size_t size, uint8_t* out, Work& other) {
    if (size <= kSetSize) return by_rows<1>(out, other);
    if (size <= 2 * kSetSize) return by_rows<2>(out, other);
    if (size <= 3 * kSetSize) return by_rows<3>(out, other);
    alignas(V) static constexpr uint8_t kZeros[kLongestPass] = {};
    if constexpr (kLongestPass > kBatchSize) {
      if (size > kBatchSize + kSetSize) return crypt_batch<2>(kZeros, out, other);
      if (size > kBatchSize) return crypt_batch<1>(kZeros, out, other);
    }
    crypt_batch(kZeros, out, other);
  }

  /// Applies the next batch of keystream to `in`, and `kMoreSets`. `other` is finished before anything is
  /// written.
  template <size_t kMoreSets = 0, class Work>
  TWOSTEP_INLINE void crypt_batch(const uint8_t* in, uint8_t* out, Work& other) {
    // Only copies go to the call, so the originals can stay in registers.
    Local<Work> copy = other;
    ChaCha20(*this).by_words<kMoreSets>(in, out, copy);
    other = copy;
    counter_ += (4 + kMoreSets) * kLanes<V>;
  }

 private:
  struct Rows {
    V row[4];
  };

  template <size_t kSets, class Work>
  TWOSTEP_INLINE void by_rows(uint8_t* out, Work& other) {
    const Rows input = input_rows();
    V sets[kSets][4];
    TWOSTEP_UNROLL
    for (size_t i = 0; i < 4 * kSets; ++i) sets[i / 4][i % 4] = input_row(input, i / 4, i % 4);
    Rounds::by_rows(sets, other);
    other.finish();
    TWOSTEP_UNROLL
    for (size_t set = 0; set < kSets; ++set) {
      finish_set(input, set, sets[set]);
      TWOSTEP_UNROLL
      for (size_t i = 0; i < 4; ++i) store(out + set * kSetSize + i * sizeof(V), sets[set][i]);
    }
    counter_ += kSets * kLanes<V>;
  }

  template <size_t kMoreSets, class Work>
  [[gnu::noinline]] void by_words(const uint8_t* in, uint8_t* out, Work& shared) const {
    Local<Work> other = shared;
    V x[16];
    TWOSTEP_UNROLL
    for (size_t i = 0; i < 16; ++i) x[i] = input_word(i);
    // Word s of each lane will end up in set s.
    x[12] += tabulate<V>([](size_t i) { return i % 4 * kLanes<V> + i / 4; });
    V sets[4 + kMoreSets][4];
    TWOSTEP_UNROLL
    for (size_t i = 16; i < 16 + 4 * kMoreSets; ++i)
      sets[i / 4][i % 4] = input_row(input_rows(), i / 4, i % 4);
    Rounds::template by_words<kMoreSets>(x, other, sets + 4);
    other.finish();
    shared = other;
    TWOSTEP_UNROLL
    for (size_t row = 0; row < 4; ++row) {
      V rows[4];
      transpose(x + 4 * row, rows);
      TWOSTEP_UNROLL
      for (size_t set = 0; set < 4; ++set) sets[set][row] = rows[set];
    }
    const Rows input = opaque(this)->input_rows();
    TWOSTEP_UNROLL
    for (size_t set = 0; set < 4 + kMoreSets; ++set) {
      finish_set(input, set, sets[set]);
      TWOSTEP_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        const size_t at = set * kSetSize + i * sizeof(V);
        store(out + at, sets[set][i] ^ load<V>(in + at));
      }
    }
  }

  /// Word `i` of the first block's input, in every word.
  TWOSTEP_INLINE V input_word(size_t i) const {
    if (i < 12) return Rounds::fixed_word(key_, i);
    return V{} + (i == 12 ? counter_ : load<uint32_t>(nonce_ + 4 * (i - 13)));
  }

  /// The input of the first set.
  TWOSTEP_INLINE Rows input_rows() const {
    const V counters = input_word(12) + tabulate<V>([](size_t i) { return i / 4; });
    return {{Rounds::fixed_row(key_, 0), Rounds::fixed_row(key_, 1), Rounds::fixed_row(key_, 2),
             pick<0, 1, 6, 7>(pick<0, 5, 2, 7>(counters, input_word(13)),
                              pick<0, 5, 2, 7>(input_word(14), input_word(15)))}};
  }

  TWOSTEP_INLINE static V input_row(const Rows& first, size_t set, size_t row) {
    return first.row[row] + each_lane<V>(kLanes<V>, 0, 0, 0) * static_cast<uint32_t>(row == 3 ? set : 0);
  }

  /// Turns the rows of a set after its last round into consecutive vectors of keystream.
  TWOSTEP_INLINE static void finish_set(const Rows& first, size_t set, V (&x)[4]) {
    TWOSTEP_UNROLL
    for (size_t row = 0; row < 4; ++row) x[row] += input_row(first, set, row);
    if constexpr (kLanes<V> >= 2) unzip(x[0], x[1], x[2], x[3]);
    if constexpr (kLanes<V> >= 4) unzip(x[0], x[1], x[2], x[3]);
  }

  /// Moves the even lanes of all four vectors ahead of the odd ones.
  TWOSTEP_INLINE static void unzip(V& a, V& b, V& c, V& d) {
    const V odd[] = {alternate_lanes<1>(a, b), alternate_lanes<1>(c, d)};
    a = alternate_lanes<0>(a, b), b = alternate_lanes<0>(c, d), c = odd[0], d = odd[1];
  }

  const uint8_t* key_;
  const uint8_t* nonce_;
  uint32_t counter_ = 0;
};

}  // namespace
}  // namespace twostep::crypto
