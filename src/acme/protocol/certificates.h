#pragma once

#include <string>
#include <string_view>

#include "acme/protocol/messages.h"
#include "acme/subject.h"
#include "tls/cert/credential.h"

namespace twostep::acme {

/// What renewal needs to know of a certificate.
struct Leaf {
  static Leaf of(const tls::Credential& credential);

  std::chrono::seconds life() const { return not_after - not_before; }

  uint64_t fingerprint = 0;
  std::string ari_id;  // RFC 9773 §4.1. Empty if the certificate does not name its issuer's key.
  Date not_before;
  Date not_after;
};

/// What shows an authority that we control a name.
struct Proof {
  static Proof make(const Challenge& challenge, const std::string& name, std::string_view thumbprint);

  ChallengeType type;
  std::string asked_by;  // The token in the path for HTTP-01, and the server name for TLS-ALPN-01.
  std::string contents;  // The response's body, or a certificate and key in PEM.
};

/// The chain that an authority sent, followed by its key, as one PEM text that is fit to serve `subject`.
Result<std::string> assemble_credential(std::string_view chain, std::string_view key_pem,
                                        const Subject& subject, Date now);

}  // namespace twostep::acme
