#pragma once

#include <memory>

#include "base/bytes.h"
#include "crypto/rsa.h"
#include "tls/cert/x509.h"

// RSA keys as `crypto/` signs with them. BoringSSL knows only keys of two primes.
namespace twostep::tls {

/// Null unless `key` has two primes of a size that `crypto/` takes.
std::unique_ptr<crypto::RsaKey> copy_two_prime_key(const RSA* key);

/// Decodes plain PKCS#1 or PKCS#8; null unless that is a sound key of three primes. BoringSSL gets only the
/// private exponent, with which it can do all that it does with any key, but slowly.
KeyPtr decode_three_prime_key(Bytes der);

/// The whole of a key that came from there; null for any other.
const crypto::RsaKey* three_prime_key_of(const RSA* key);

}  // namespace twostep::tls
