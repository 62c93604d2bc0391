#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace twostep::crypto {

enum class Cipher : uint8_t { kAes128Gcm, kAes256Gcm, kChaCha20Poly1305 };

inline constexpr Cipher kCiphers[] = {Cipher::kAes128Gcm, Cipher::kAes256Gcm, Cipher::kChaCha20Poly1305};

inline constexpr size_t kNonceSize = 12;
inline constexpr size_t kTagSize = 16;

using Nonce = std::span<const uint8_t, kNonceSize>;

constexpr size_t key_size(Cipher cipher) { return cipher == Cipher::kAes128Gcm ? 16 : 32; }

/// "aes-128-gcm", "aes-256-gcm" or "chacha20-poly1305".
std::string_view name(Cipher cipher);

/// One implementation of one cipher.
struct Kernel;

/// A short name such as "aesni" or "avx2"; "boringssl" for the fallback.
std::string_view name(const Kernel& kernel);

/// The kernels that this CPU can run and that passed the self-test, fastest first.
/// Never empty: the last is BoringSSL's AEAD.
std::span<const Kernel* const> kernels(Cipher cipher);

/// The kernel of that name among `kernels(cipher)`, or null.
const Kernel* find_kernel(Cipher cipher, std::string_view name);

/// Whether this CPU has AES and carry-less multiplication instructions.
/// Like `kernels`, it ignores the features listed in the environment variable TWOSTEP_CPU_DISABLE.
bool has_aes_instructions();

/// What an operator should hear at start-up, one line each: a kernel that failed its self-test, a cipher
/// left to BoringSSL, an unknown name in TWOSTEP_CPU_DISABLE.
std::vector<std::string> kernel_warnings();

/// The arguments of one `AeadKey::seal`, for sealing several records in one call.
struct SealRequest {
  const uint8_t* nonce = nullptr;  ///< kNonceSize bytes.
  std::span<const uint8_t> aad;
  std::span<const uint8_t> plaintext;
  std::optional<uint8_t> suffix;
  std::span<uint8_t> out;
  /// Text that comes before `plaintext`, such as a frame's header. If there is any, `out` overlaps neither.
  std::span<const uint8_t> prefix = {};
};

/// A key expanded for one kernel, wiped on destruction. Input and output either start at the same
/// address or do not overlap. A key or buffer of the wrong size aborts the program.
class AeadKey {
 public:
  AeadKey(const Kernel& kernel, std::span<const uint8_t> key);
  ~AeadKey();
  AeadKey(const AeadKey&) = delete;
  AeadKey& operator=(const AeadKey&) = delete;

  /// Writes ciphertext and tag to `out`, which holds `plaintext.size() + kTagSize` bytes.
  void seal(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> plaintext,
            std::span<uint8_t> out) const;

  /// Seals `plaintext` followed by the byte `suffix`, as TLS 1.3 does with the content type.
  /// `out` holds `plaintext.size() + 1 + kTagSize` bytes.
  void seal(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> plaintext, uint8_t suffix,
            std::span<uint8_t> out) const;

  /// Seals each of `run`, in place or not. An output overlaps nothing of the other requests. Some kernels
  /// start a record while they finish the last, which pays for short records.
  void seal(std::span<const SealRequest> run) const;

  /// Opens ciphertext and tag into `out`, which holds `sealed.size() - kTagSize` bytes.
  /// If the tag is wrong, `out` is zeroed and the result is false.
  [[nodiscard]] bool open(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> sealed,
                          std::span<uint8_t> out) const;

  /// The room that a kernel has for its expanded key.
  static constexpr size_t kStateSize = 832;

 private:
  alignas(16) std::byte state_[kStateSize];
  const Kernel* kernel_;
};

}  // namespace twostep::crypto
