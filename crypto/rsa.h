#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <openssl/base.h>

namespace twostep::crypto {

/// One implementation of the exponentiations in an RSA signature.
struct RsaKernel;

/// "avx512ifma", or "boringssl" for the fallback.
std::string_view name(const RsaKernel& kernel);

/// The kernels that this CPU can run and that passed the self-test, fastest first. The last is BoringSSL's.
std::span<const RsaKernel* const> rsa_kernels();

/// One prime of a key, as RFC 8017 §3.2 has it.
struct RsaFactor {
  const BIGNUM* prime = nullptr;
  const BIGNUM* exponent = nullptr;
  const BIGNUM* coefficient =
      nullptr;  ///< The inverse of the product of the earlier primes; 1 for the first.
};

class RsaKey;

/// One message that has been padded to the size of its key, and room for its signature.
struct RsaSigning {
  const RsaKey* key = nullptr;
  std::span<const uint8_t> padded;
  std::span<uint8_t> signature;
  bool succeeded = false;  ///< Otherwise `signature` is zeros.
};

/// Makes each signature under a blinding of its own, and has BoringSSL verify it, since a faulty one would
/// give a prime away. Neighbours whose keys have one size share the kernel's lanes.
void sign(const RsaKernel& kernel, std::span<RsaSigning> signings);

/// A private key of two or three primes, wiped on destruction. Threads may share one.
class RsaKey {
 public:
  /// Null unless there are two or three odd primes of at most 2,048 bits whose product is `n`.
  static std::unique_ptr<RsaKey> create(const BIGNUM* n, const BIGNUM* e, std::span<const RsaFactor> factors);
  ~RsaKey();

  /// Of a signature, in bytes.
  size_t size() const;

  /// Whether one signature leaves enough of the kernel's lanes for a second.
  bool leaves_room_in(const RsaKernel& kernel) const;

  struct Parts;
  const Parts& parts() const { return *parts_; }

 private:
  explicit RsaKey(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace twostep::crypto
