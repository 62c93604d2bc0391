#pragma once

#include <memory>

#include <openssl/rsa.h>

#include "crypto/rsa.h"

namespace twostep::crypto {

/// A key for benchmarks and tests. It is made in variable time, so it must never protect anything.
struct RsaSample {
  /// `bits` is shared out among the primes.
  RsaSample(size_t bits, size_t primes);

  std::unique_ptr<RsaKey> key;
  /// The same key for BoringSSL, which gets the primes only if there are two.
  bssl::UniquePtr<RSA> library_key;
};

}  // namespace twostep::crypto
