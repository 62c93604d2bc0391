// The operations on vectors that the compiler can derive for any width and CPU.
//
// What needs a particular instruction is a static member of an instruction-set type (x86.h, arm.h), which
// each algorithm takes as its template parameter `Isa`.
//
// Kernel headers keep everything in an unnamed namespace. Each kernel is compiled for its own instruction
// set, and the linker must never hand one kernel's copy of a function to another.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#define TWOSTEP_INLINE [[gnu::always_inline]] inline
#define TWOSTEP_UNROLL _Pragma("GCC unroll 16")

namespace twostep::crypto {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Element, size_t kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = Element;
};

/// A vector of 32-bit words. Most operations treat it as independent lanes of 16 bytes.
template <size_t kBytes>
using Vector = typename VectorOf<uint32_t, kBytes>::Type;

/// The same bits as 64-bit words.
template <class V>
using Wide = typename VectorOf<uint64_t, sizeof(V)>::Type;

inline constexpr size_t kBlockSize = 16;
using Block = Vector<kBlockSize>;

template <class V>
inline constexpr size_t kLanes = sizeof(V) / kBlockSize;

template <class T>
TWOSTEP_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
TWOSTEP_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

/// Hides where `pointer` came from, so that the compiler loads through it afresh rather than keep earlier
/// loads alive in registers or on the stack.
template <class T>
TWOSTEP_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// The vector whose word `i` is `word(i)`.
template <class V, class Word>
TWOSTEP_INLINE constexpr V tabulate(Word word) {
  return [&]<size_t... i>(std::index_sequence<i...>) {
    return V{static_cast<uint32_t>(word(i))...};
  }(std::make_index_sequence<sizeof(V) / sizeof(V{}[0])>());
}

template <auto source, class V, size_t... i>
TWOSTEP_INLINE V permute(V a, V b, std::index_sequence<i...>) {
  return __builtin_shufflevector(a, b, source(i)...);
}

/// Word `i` of the result is word `source(i)` of `a` followed by `b`.
template <auto source, class V>
TWOSTEP_INLINE V permute(V a, V b) {
  return permute<source>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>());
}

/// Picks four words in each lane: 0 to 3 name those of `a`, 4 to 7 those of `b`.
template <size_t... kPicks, class V>
TWOSTEP_INLINE V pick(V a, V b) {
  return permute<[](size_t i) {
    constexpr size_t picks[] = {kPicks...};
    return i / 4 * 4 + picks[i % 4] % 4 + picks[i % 4] / 4 * (4 * kLanes<V>);
  }>(a, b);
}

/// In each lane, the low 64 bits of `a` and then those of `b`.
template <class V>
TWOSTEP_INLINE V low_halves(V a, V b) {
  return V(permute<[](size_t i) { return i / 2 * 2 + i % 2 * (2 * kLanes<V>); }>(Wide<V>(a), Wide<V>(b)));
}

/// In each lane, the high 64 bits of `a` and then those of `b`.
template <class V>
TWOSTEP_INLINE V high_halves(V a, V b) {
  return V(permute<[](size_t i) { return i / 2 * 2 + 1 + i % 2 * (2 * kLanes<V>); }>(Wide<V>(a), Wide<V>(b)));
}

/// In each lane, word `i` of `from[j]` becomes word `j` of `to[i]`, for four vectors.
template <class V>
TWOSTEP_INLINE void transpose(const V* from, V* to) {
  const V early[] = {pick<0, 4, 1, 5>(from[0], from[1]), pick<0, 4, 1, 5>(from[2], from[3])};
  const V late[] = {pick<2, 6, 3, 7>(from[0], from[1]), pick<2, 6, 3, 7>(from[2], from[3])};
  to[0] = low_halves(early[0], early[1]);
  to[1] = high_halves(early[0], early[1]);
  to[2] = low_halves(late[0], late[1]);
  to[3] = high_halves(late[0], late[1]);
}

/// In each lane, moves word `kCount` to the front.
template <size_t kCount, class V>
TWOSTEP_INLINE V rotate_words(V v) {
  return pick<kCount % 4, (kCount + 1) % 4, (kCount + 2) % 4, (kCount + 3) % 4>(v, v);
}

/// Every other lane of `a` and then of `b`, starting at lane `kFirst`.
template <size_t kFirst, class V>
TWOSTEP_INLINE V alternate_lanes(V a, V b) {
  return V(permute<[](size_t i) { return i / 2 * 4 + 2 * kFirst + i % 2; }>(Wide<V>(a), Wide<V>(b)));
}

/// The exclusive or of all lanes.
template <class V>
TWOSTEP_INLINE Block xor_lanes(V v) {
  if constexpr (kLanes<V> == 4) {
    return xor_lanes(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7) ^
                     __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15));
  } else if constexpr (kLanes<V> == 2) {
    return __builtin_shufflevector(v, v, 0, 1, 2, 3) ^ __builtin_shufflevector(v, v, 4, 5, 6, 7);
  } else {
    return v;
  }
}

/// A pattern for `Isa::shuffle_bytes` that is the same in each lane.
template <class V>
TWOSTEP_INLINE constexpr V each_lane(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return tabulate<V>([&](size_t i) { return i % 4 == 0 ? a : i % 4 == 1 ? b : i % 4 == 2 ? c : d; });
}

}  // namespace
}  // namespace twostep::crypto
