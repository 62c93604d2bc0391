#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <random>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <openssl/aead.h>

#include "crypto/kernel.h"

namespace twostep::crypto {

using Bytes = std::vector<uint8_t>;
using View = std::span<const uint8_t>;
using Span = std::span<uint8_t>;

/// Seeded random bytes.
class Noise {
 public:
  size_t below(size_t limit) { return random_() % limit; }
  /// A slice of a pool, so that long texts cost nothing to draw.
  View bytes(size_t size);
  Nonce nonce() { return bytes(kNonceSize).first<kNonceSize>(); }

 private:
  std::mt19937 random_;
};

/// Memory between two pages that fault on any access.
class Fenced {
 public:
  static constexpr size_t kSize = 1 << 16;

  Fenced() { mprotect(start_, kSize, PROT_READ | PROT_WRITE); }
  ~Fenced() { munmap(start_ - kSize, 3 * kSize); }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;

  /// A buffer that touches the fence before it, or the one after it.
  template <class T = uint8_t>
  std::span<T> buffer(size_t count, bool at_end) {
    return {reinterpret_cast<T*>(start_ + (at_end ? kSize - count * sizeof(T) : 0)), count};
  }

  Span copy(View bytes, bool at_end) {
    const Span span = buffer(bytes.size(), at_end);
    std::ranges::copy(bytes, span.begin());
    return span;
  }

 private:
  uint8_t* start_ =
      static_cast<uint8_t*>(mmap(nullptr, 3 * kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + kSize;
};

Bytes from_hex(const std::string& hex);

/// BoringSSL's ciphertext and tag, by a route that shares no code with ours.
Bytes reference_seal(Cipher cipher, View key, Nonce nonce, View aad, View plaintext);

/// An entry of the outside test vectors. Poly1305's have only a key, a plaintext and a tag.
struct KnownAnswer {
  Bytes key, nonce, aad, plaintext, ciphertext, tag;
  std::string source;
};

/// The entries for `algorithm`, or none if the file is absent.
std::vector<KnownAnswer> known_answers(std::string_view algorithm);

/// Runs once for each kernel that this CPU can run: native, emulated, or BoringSSL's.
class KernelTest : public testing::TestWithParam<const Kernel*> {
 protected:
  const Kernel& kernel_ = *GetParam();
  Noise noise_;
  View key_bytes_ = noise_.bytes(key_size(kernel_.cipher));
  AeadKey key_{kernel_, key_bytes_};
};

std::vector<const Kernel*> every_kernel();
std::string kernel_label(const testing::TestParamInfo<const Kernel*>& info);

}  // namespace twostep::crypto
