#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/aead.h"
#include "crypto/cpu.h"
#include "crypto/header_key.h"

namespace twostep::crypto {

/// One record on its way through a kernel. AeadKey has checked the sizes.
struct Message {
  const uint8_t* nonce;
  const uint8_t* aad;
  size_t aad_size;
  const uint8_t* in;
  uint8_t* out;
  size_t size;  ///< Of the text, without suffix or tag.
  bool has_suffix = false;
  uint8_t suffix = 0;  ///< Secret, like the text. Zero unless `has_suffix`.
  /// How much of `size` comes before `in`. If any does, the first `kJoinedSize` bytes of the text are at
  /// `out`.
  uint8_t prefix_size = 0;
};

/// Each kernel's first batch ends between these two, so no other needs to know of a prefix.
inline constexpr size_t kLongestPrefix = 64, kJoinedSize = 1024;

/// A kernel's share of a HeaderKey.
struct HeaderProtection {
  /// Fills `state`, which is HeaderKey::kStateSize bytes aligned to 16. Allocates nothing.
  void (*expand)(void* state, const uint8_t* key);
  Mask (*mask)(const void* state, const uint8_t* sample);
  /// Writes `count` masks, which may be none.
  void (*mask_run)(const void* state, const uint8_t* const* samples, Mask* masks, size_t count);
};

struct Kernel {
  const char* name;
  Cipher cipher;
  CpuFeatures needs;
  /// Fills `state`, which is AeadKey::kStateSize bytes aligned to 16.
  void (*expand)(void* state, const uint8_t* key);
  /// Writes the ciphertext of text and suffix, then the tag.
  void (*seal)(const void* state, const Message& message);
  /// Writes the plaintext and says whether the tag behind the text matches. The caller wipes a forgery.
  bool (*open)(const void* state, const Message& message);
  HeaderProtection header;
  /// Seals `count` messages, at least one, if the kernel can do better than one at a time.
  void (*seal_run)(const void* state, const Message* messages, size_t count) = nullptr;
  /// Frees what `expand` allocated, if anything.
  void (*release)(void* state) = nullptr;
};

/// BoringSSL's ciphers: the fallback, and the oracle of the self-test.
const Kernel& boringssl_kernel(Cipher cipher);

/// Whether `kernel` agrees with BoringSSL on records and masks that reach each of its paths, and refuses
/// forgeries.
bool passes_self_test(const Kernel& kernel);

/// Candidates for one cipher, sorted by what became of them.
struct Selection {
  std::vector<const Kernel*> usable;  ///< In the candidates' order, then BoringSSL.
  std::vector<const Kernel*> failed;  ///< The CPU can run them, but they gave a wrong answer.
};

/// Self-tests each candidate that implements `cipher` and needs no more than `features`.
Selection select_kernels(std::span<const Kernel* const> candidates, Cipher cipher, CpuFeatures features);

}  // namespace twostep::crypto
