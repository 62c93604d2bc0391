#pragma once

#include <span>
#include <string>

#include <openssl/x509v3.h>

#include "tls/cert/credential.h"

// Making keys, and the parts of certificates and of requests for them.
namespace twostep::tls {

/// Aborts on false. For calls that, with our arguments, BoringSSL fails only for lack of memory.
void must(bool succeeded);

/// ECDSA is on P-256, and RSA has 2,048 bits.
KeyPtr generate_key(KeyType type);

std::string to_pem(EVP_PKEY* private_key);
std::string to_pem(X509* certificate);

/// The subjectAltName extension for host names and IP addresses.
bssl::UniquePtr<X509_EXTENSION> alternative_names(std::span<const std::string> names);

/// A PKCS#10 request in DER, for an ECDSA or RSA key. Its subject is empty.
std::string make_signing_request(EVP_PKEY* key, std::span<const std::string> names);

}  // namespace twostep::tls
