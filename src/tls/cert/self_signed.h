#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tls/cert/credential.h"

namespace twostep::tls {

struct SelfSignedOptions {
  std::vector<std::string> names = {"localhost", "127.0.0.1", "::1"};  // Host names or IP addresses.
  KeyType key_type = KeyType::kEcdsa;                                  // P-256, or RSA with 2,048 bits.
  WallTime not_before = WallClock::now() - std::chrono::hours(1);
  std::chrono::seconds lifetime = std::chrono::days(90);
  std::string acme_identifier;  // For TLS-ALPN-01, the SHA-256 digest of the key authorization.
};

struct PemPair {
  std::string cert;
  std::string key;
};

/// A throwaway certificate with a new key. It can be its own trust anchor, for a server or a client.
/// `Credential::from_pem(cert + key)` loads it.
PemPair make_self_signed(const SelfSignedOptions& options = {});

}  // namespace twostep::tls
