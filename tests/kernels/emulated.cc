#include "emulated.h"

#include "crypto/chacha/chacha20_poly1305.h"
#include "crypto/chacha/vector_hash.h"
#include "crypto/gcm/gcm.h"
#include "crypto/rsa/exponentiation.h"
#ifdef __x86_64__
#include "crypto/simd/x86.h"
#else
#include "crypto/simd/arm.h"
#endif

namespace twostep::crypto {
namespace {

#ifdef __x86_64__
using Host = Xmm;
constexpr CpuFeatures kBase = cpu::kAvx2;
#else
using Host = Neon;
constexpr CpuFeatures kBase = cpu::kNeon;
#endif

/// An instruction set of any width, as crypto/simd/x86.h describes one.
template <size_t kBytes>
struct Emulated {
  using V = Vector<kBytes>;
  using W = Wide<V>;
  using Narrow = Host;

  template <auto operation, class... Vs>
  [[gnu::noinline]] static V by_lanes(const Vs&... vectors) {
    Block lanes[kLanes<V>];
    for (size_t i = 0; i < kLanes<V>; ++i) {
      lanes[i] = operation(load<Block>(reinterpret_cast<const uint8_t*>(&vectors) + i * kBlockSize)...);
    }
    return load<V>(lanes);
  }

  [[gnu::noinline]] static V broadcast(Block block) {
    return each_lane<V>(block[0], block[1], block[2], block[3]);
  }
  [[gnu::noinline]] static V join(Block first, Block second) {
    const Block lanes[kLanes<V>] = {first, second};
    return load<V>(lanes);
  }
  [[gnu::noinline]] static V gather(const uint8_t* const* blocks) {
    Block lanes[kLanes<V>];
    for (size_t i = 0; i < kLanes<V>; ++i) lanes[i] = load<Block>(blocks[i]);
    return load<V>(lanes);
  }

  [[gnu::noinline]] static V load_partial(const uint8_t* from, size_t size) {
    V v{};
    if (size > 0) std::memcpy(&v, from, size);
    return v;
  }
  [[gnu::noinline]] static void store_partial(uint8_t* to, V v, size_t size) {
    if (size > 0) std::memcpy(to, &v, size);
  }
  static void store_blocks(uint8_t* to, V v, size_t size) { store_partial(to, v, size); }

  static V shuffle_bytes(V v, V pattern) { return by_lanes<Host::shuffle_bytes>(v, pattern); }
  template <int kBits>
  [[gnu::noinline]] static V rotate(V v) {
    return v << kBits | v >> (32 - kBits);
  }
  static void pin(V& /*v*/) {}

  static V aes_round(V v, V key) { return by_lanes<Host::aes_round>(v, key); }
  static V aes_last(V v, V key) { return by_lanes<Host::aes_last>(v, key); }
  static V clmul_low(V a, V b) { return by_lanes<Host::clmul_low>(a, b); }
  static V clmul_high(V a, V b) { return by_lanes<Host::clmul_high>(a, b); }
  static V clmul_halves(V v) { return by_lanes<Host::clmul_halves>(v); }

  [[gnu::noinline]] static W multiply32(W a, W b) { return (a & 0xffffffff) * (b & 0xffffffff); }
  static W add_low52(W sum, W a, W b) { return sum + product52(a, b, 0); }
  static W add_high52(W sum, W a, W b) { return sum + product52(a, b, 52); }
  [[gnu::noinline]] static W product52(W a, W b, int shift) {
    constexpr uint64_t kMask = (uint64_t{1} << 52) - 1;
    for (size_t i = 0; i < sizeof(W) / 8; ++i) {
      a[i] = static_cast<uint64_t>(Uint128{a[i] & kMask} * (b[i] & kMask) >> shift) & kMask;
    }
    return a;
  }
};

using Poly26 = VectorHash<Radix26<Emulated<64>>>;
using Poly44 = VectorHash<Radix44<Emulated<64>>>;

template <class Hash>
void mac(const uint8_t key[32], std::span<const uint8_t> blocks, uint8_t tag[16]) {
  Hash hash;
  hash.start(Poly1305(load<Words>(key)), blocks.data(), blocks.size(), blocks.size());
  hash.end = blocks.data() + blocks.size();
  store(tag, hash.result().finish(load<Words>(key + 16)));
}

}  // namespace

constinit const std::array<Kernel, 7> kEmulatedKernels = {
    Gcm<Emulated<32>, 8, Cipher::kAes128Gcm>::kernel("emulated_vaes256", kBase | cpu::kAes),
    Gcm<Emulated<32>, 8, Cipher::kAes256Gcm>::kernel("emulated_vaes256", kBase | cpu::kAes),
    Gcm<Emulated<64>, 8, Cipher::kAes128Gcm>::kernel("emulated_vaes512", kBase | cpu::kAes),
    Gcm<Emulated<64>, 8, Cipher::kAes256Gcm>::kernel("emulated_vaes512", kBase | cpu::kAes),
    ChaCha20Poly1305<Emulated<16>, ScalarHash<2>>::kernel("emulated_neon", kBase),
    ChaCha20Poly1305<Emulated<64>, Poly26>::kernel("emulated_avx512", kBase),
    ChaCha20Poly1305<Emulated<64>, Poly44>::kernel("emulated_avx512ifma", kBase)};

constinit const RsaKernel kEmulatedRsa = VectorRsa<Emulated<64>>::kernel("emulated_avx512ifma", kBase);

constinit const std::array<Poly1305Variant, 3> kPoly1305Variants = {{{"scalar", kBase, mac<ScalarHash<1>>},
                                                                     {"radix26", kBase, mac<Poly26>},
                                                                     {"radix44", kBase, mac<Poly44>}}};

}  // namespace twostep::crypto
