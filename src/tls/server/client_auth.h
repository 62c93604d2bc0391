#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <openssl/base.h>

#include "base/result.h"
#include "base/time.h"
#include "tls/policy/policy.h"
#include "tls/server/session.h"

namespace twostep::tls {

/// Makes `ssl` issue and accept only tickets for this `host` under this `auth`. Left to itself, BoringSSL
/// resumes any ticket under any name and then asks for no certificate. Equal on every machine of a fleet.
[[nodiscard]] bool bind_tickets(SSL* ssl, std::string_view host, const std::optional<ClientAuth>& auth);

/// Makes `ssl` tell the client which authorities it trusts, unless they are too many to send.
void name_authorities(SSL* ssl, const CaBundle& ca);

/// Checks the chain that the client has just sent, and keeps its tickets from outliving it.
/// On failure, sets the `alert` to send.
Result<> verify_client_chain(SSL* ssl, const CaBundle& ca, WallTime now, uint8_t& alert);

/// Who the client of a finished handshake is. Fails if its certificate has expired since its ticket was
/// issued.
Result<std::shared_ptr<const ClientIdentity>> identify_client(const SSL* ssl, const ClientAuth& auth,
                                                              WallTime now);

}  // namespace twostep::tls
