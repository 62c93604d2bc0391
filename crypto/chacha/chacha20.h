// The ChaCha20 keystream (RFC 8439 §2.3), in two layouts.
//
// By rows, four vectors hold one block in each lane. That needs shuffles between rounds, but wastes little
// on a short record. By words, sixteen vectors hold one block in each word, and are shuffled only at the end.
#pragma once

#include "crypto/simd/edges.h"

namespace twostep::crypto {
namespace {

inline constexpr size_t kChaChaBlockSize = 64;

template <class Isa>
class ChaCha20 {
  using V = typename Isa::V;

 public:
  /// A set is the blocks that four vectors hold, and a batch is four sets.
  static constexpr size_t kSetSize = 4 * sizeof(V), kBatchSize = 4 * kSetSize;

  TWOSTEP_INLINE ChaCha20(const uint8_t* key, const uint8_t* nonce)
      : rows_{{0x61707865, 0x3320646e, 0x79622d32, 0x6b206574},
              load<Block>(key),
              load<Block>(key + kBlockSize),
              to_block({uint64_t{load<uint32_t>(nonce)} << 32, load<uint64_t>(nonce + 4)})} {}

  /// Writes the next `size` bytes of keystream, at most a batch, rounded up to whole sets.
  /// `other.step(0)` to `other.step(3)` run within each double round, on the units that it leaves idle.
  template <class Work>
  TWOSTEP_INLINE void generate(size_t size, V* out, Work& other) {
    if (size <= kSetSize) return by_rows<1>(out, other);
    if (size <= 2 * kSetSize) return by_rows<2>(out, other);
    if (size <= 3 * kSetSize) return by_rows<3>(out, other);
    by_words(out, other);
  }

 private:
  static constexpr size_t kDoubleRounds = 10;

  /// The four arguments of a quarter round.
  struct Quad {
    V &a, &b, &c, &d;
  };

  /// Half a quarter round on each of `quads`, a step at a time so that neighbours are independent.
  template <int kRotateD, int kRotateB, class... Quads>
  TWOSTEP_INLINE static void mix(Quads... q) {
    (Isa::pin(q.a += q.b), ...);
    (Isa::pin(q.d = Isa::template rotate<kRotateD>(q.d ^ q.a)), ...);
    (Isa::pin(q.c += q.d), ...);
    (Isa::pin(q.b = Isa::template rotate<kRotateB>(q.b ^ q.c)), ...);
  }

  template <class... Quads>
  TWOSTEP_INLINE static void quarter_rounds(Quads... quads) {
    mix<16, 12>(quads...);
    mix<8, 7>(quads...);
  }

  /// One round on each set, which then turns its columns into diagonals (1) or back (3). Row b stays put,
  /// since it is the last to be ready and the first to be needed.
  template <size_t kTurn, class Work, size_t... kSet>
  TWOSTEP_INLINE static void row_round(V (*x)[4], Work& other, std::index_sequence<kSet...>) {
    mix<16, 12>(Quad{x[kSet][0], x[kSet][1], x[kSet][2], x[kSet][3]}...);
    other.step(kTurn - 1);
    mix<8, 7>(Quad{x[kSet][0], x[kSet][1], x[kSet][2], x[kSet][3]}...);
    ((x[kSet][0] = rotate_words<4 - kTurn>(x[kSet][0])), ...);
    ((x[kSet][3] = rotate_words<2>(x[kSet][3])), ...);
    ((x[kSet][2] = rotate_words<kTurn>(x[kSet][2])), ...);
    other.step(kTurn);
  }

  template <size_t kSets, class Work>
  [[gnu::noinline]] void by_rows(V* out, Work& shared) {
    Work other = shared;  // A copy can live in registers.
    V x[kSets][4];
    TWOSTEP_UNROLL
    for (size_t i = 0; i < 4 * kSets; ++i) x[i / 4][i % 4] = input_row(i / 4, i % 4);
    for (size_t round = 0; round < kDoubleRounds; ++round) {
      row_round<1>(x, other, std::make_index_sequence<kSets>());
      row_round<3>(x, other, std::make_index_sequence<kSets>());
    }
    shared = other;
    emit(x, out);
  }

  template <class Work>
  [[gnu::noinline]] void by_words(V* out, Work& shared) {
    Work other = shared;
    V x[16];
    TWOSTEP_UNROLL
    for (size_t i = 0; i < 16; ++i) x[i] = V{} + rows_[i / 4][i % 4];
    // Word s of each lane will end up in set s.
    x[12] += tabulate<V>([](size_t i) { return i % 4 * kLanes<V> + i / 4; });
    for (size_t round = 0; round < kDoubleRounds; ++round) {
      quarter_rounds(Quad{x[0], x[4], x[8], x[12]}, Quad{x[1], x[5], x[9], x[13]});
      other.step(0);
      quarter_rounds(Quad{x[2], x[6], x[10], x[14]}, Quad{x[3], x[7], x[11], x[15]});
      other.step(1);
      quarter_rounds(Quad{x[0], x[5], x[10], x[15]}, Quad{x[1], x[6], x[11], x[12]});
      other.step(2);
      quarter_rounds(Quad{x[2], x[7], x[8], x[13]}, Quad{x[3], x[4], x[9], x[14]});
      other.step(3);
    }
    shared = other;
    V sets[4][4];
    TWOSTEP_UNROLL
    for (size_t row = 0; row < 4; ++row) {
      const V* w = x + 4 * row;
      const V early[] = {pick<0, 4, 1, 5>(w[0], w[1]), pick<0, 4, 1, 5>(w[2], w[3])};
      const V late[] = {pick<2, 6, 3, 7>(w[0], w[1]), pick<2, 6, 3, 7>(w[2], w[3])};
      sets[0][row] = low_halves(early[0], early[1]);
      sets[1][row] = high_halves(early[0], early[1]);
      sets[2][row] = low_halves(late[0], late[1]);
      sets[3][row] = high_halves(late[0], late[1]);
    }
    emit(sets, out);
  }

  TWOSTEP_INLINE V input_row(size_t set, size_t row) const {
    constexpr V kLaneNumbers = tabulate<V>([](size_t i) { return i % 4 == 0 ? i / 4 : 0; });
    const V counters = kLaneNumbers + each_lane<V>(kLanes<V>, 0, 0, 0) * static_cast<uint32_t>(set);
    return Isa::broadcast(rows_[row]) + (row == 3 ? counters : V{});
  }

  /// Adds the input to finished sets, stores their blocks in order, and moves the counter past them.
  template <size_t kSets>
  TWOSTEP_INLINE void emit(const V (&x)[kSets][4], V* __restrict out) {
    TWOSTEP_UNROLL
    for (size_t set = 0; set < kSets; ++set, out += 4) {
      V a = x[set][0] + input_row(set, 0), b = x[set][1] + input_row(set, 1);
      V c = x[set][2] + input_row(set, 2), d = x[set][3] + input_row(set, 3);
      if constexpr (kLanes<V> >= 2) unzip(a, b, c, d);
      if constexpr (kLanes<V> >= 4) unzip(a, b, c, d);
      out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    rows_[3] += Block{kSets * kLanes<V>, 0, 0, 0};
  }

  /// Moves the even lanes of all four vectors ahead of the odd ones.
  TWOSTEP_INLINE static void unzip(V& a, V& b, V& c, V& d) {
    const V odd[] = {alternate_lanes<1>(a, b), alternate_lanes<1>(c, d)};
    a = alternate_lanes<0>(a, b), b = alternate_lanes<0>(c, d), c = odd[0], d = odd[1];
  }

  Block rows_[4];
};

}  // namespace
}  // namespace twostep::crypto
