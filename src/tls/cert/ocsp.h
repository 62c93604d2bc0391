#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/time.h"
#include "tls/cert/credential.h"

// OCSP messages (RFC 6960), for which BoringSSL has no code.
namespace twostep::tls {

/// The most that fits in a TLS 1.3 certificate's extensions, with room for their headers.
inline constexpr size_t kMaxOcspResponse = 60'000;

/// The DER of a request for the leaf's status. The credential must have its issuer.
std::string make_ocsp_request(const Credential& credential);

struct OcspVerdict {
  /// Whether `staple`, even if null, replaces an earlier one. Otherwise that serves until it goes stale.
  bool is_decisive() const { return staple != nullptr || revoked; }

  std::shared_ptr<const Staple> staple;  // Null unless the response may be stapled.
  std::string problem;                   // Then why not.
  bool revoked = false;                  // The authority says so.
  Date this_update;                      // When it said so, if the verdict is decisive.
};

/// Accepts a current response that calls the leaf good, signed by its issuer or by the issuer's delegate.
/// Without the issuer no signature can be checked, so such a credential may only be given its `ocsp_file`.
OcspVerdict check_ocsp_response(const Credential& credential, Bytes der, WallTime now);

}  // namespace twostep::tls
