#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "tls/cert/x509.h"

// As much of JOSE as ACME needs: JWS (RFC 7515) with ES256 and HS256, and JWK thumbprints (RFC 7638).
namespace twostep::acme {

std::string base64url(Bytes bytes);
inline std::string base64url(std::string_view text) { return base64url(as_bytes(text)); }

std::string sha256(std::string_view text);
/// Its first 64 bits.
uint64_t short_digest(std::string_view text);

/// Null unless `pem` holds a P-256 private key.
tls::KeyPtr parse_p256_key(std::string_view pem);
/// A new one, as PEM.
std::string make_p256_key();

/// The P-256 key with which an account signs its requests.
class AccountKey {
 public:
  explicit AccountKey(tls::KeyPtr key);

  const std::string& thumbprint() const { return thumbprint_; }

  /// The body of a POST (RFC 8555 §6.2). Without an `account` URL it carries the key itself.
  std::string sign(std::string_view url, std::string_view nonce, std::string_view account,
                   std::string_view payload) const;

  /// Ties this key to an account that the operator has with the authority (RFC 8555 §7.3.4).
  std::string bind(std::string_view url, std::string_view id, std::string_view mac_key) const;

 private:
  tls::KeyPtr key_;
  std::string jwk_;
  std::string thumbprint_;
};

}  // namespace twostep::acme
