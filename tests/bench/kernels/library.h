#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What timer.cc needs from the library that it is linked with. BoringSSL and OpenSSL use the same symbols,
// so each library gets a program of its own.
namespace twostep::bench {

using Bytes = std::span<const uint8_t>;

inline constexpr size_t kTagSize = 16;
inline constexpr size_t kRunLength = 10;  ///< TCP's initial window, in segments.

/// One key in one implementation. Nonces have 12 bytes, and the tag follows the ciphertext.
class Aead {
 public:
  virtual ~Aead() = default;
  virtual void seal(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) = 0;
  virtual bool open(const uint8_t* nonce, Bytes aad, Bytes ciphertext, uint8_t* out) = 0;

  /// Seals kRunLength records of `plaintext`, one after another at `out`.
  virtual void seal_run(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) {
    for (size_t i = 0; i < kRunLength; ++i)
      seal(nonce, aad, plaintext, out + i * (plaintext.size() + kTagSize));
  }
};

/// The library's implementations of `cipher`, the one that it would choose first.
std::vector<std::string> implementations(std::string_view cipher);

/// `key` has 32 bytes, of which AES-128 takes the first half.
std::unique_ptr<Aead> make_aead(std::string_view cipher, std::string_view implementation, const uint8_t* key);

}  // namespace twostep::bench
