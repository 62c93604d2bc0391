#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/base.h>

#include "base/result.h"
#include "base/time.h"
#include "tls/cert/client_trust.h"
#include "tls/cert/x509.h"
#include "tls/policy/policy.h"
#include "tls/server/failure.h"
#include "tls/server/session.h"

namespace twostep::tls {

/// One handshake's check of its client. It keeps the authorities and lists that it began with, so that the
/// chain, the ticket and the identity all answer to the same ones.
class ClientCheck {
 public:
  struct Rejection {
    Failure failure = Failure::kClientCertificateInvalid;
    uint8_t alert = 0;
    std::string detail;
  };

  explicit ClientCheck(const ClientAuth& auth) : trust_(auth.trust->current()), required_(auth.required) {}

  /// Makes `ssl` issue and accept only tickets for this `host` under this `check`. Left to itself, BoringSSL
  /// resumes any ticket under any name and then asks for no certificate. Equal on every machine of a fleet.
  [[nodiscard]] static bool bind_tickets(SSL* ssl, std::string_view host,
                                         const std::optional<ClientCheck>& check);

  /// Makes `ssl` tell the client which authorities it trusts, unless they are too many to send.
  void name_authorities(SSL* ssl) const;

  /// Checks the chain that the client has just sent, and keeps its tickets from outliving it.
  tl::expected<void, Rejection> verify(SSL* ssl, WallTime now);

  /// Who the client of a finished handshake is. Fails if its certificate has expired since its ticket was
  /// issued.
  tl::expected<std::shared_ptr<const ClientIdentity>, Rejection> identify(const SSL* ssl, WallTime now);

 private:
  /// The verified chain, leaf first.
  tl::expected<std::vector<X509Ptr>, Rejection> verify_chain(const SSL* ssl, WallTime now);

  ClientTrust::Edition trust_;
  bool required_;
  std::optional<std::vector<std::string>> issuers_;  // For the identity.
};

/// Whether `client` was asked under the authorities that `trust` has now, and none of its lists objects.
/// Between changes to those, this only compares two numbers.
bool is_still_trusted(const ClientIdentity& client, const ClientTrust& trust);

}  // namespace twostep::tls
