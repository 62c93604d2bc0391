#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tls/ech/outcome.h"
#include "tls/policy/choice.h"
#include "tls/policy/fingerprint.h"
#include "tls/policy/key_exchange.h"

namespace twostep::tls {

class Credential;

/// The outcome of asking a client for a certificate.
struct ClientIdentity {
  std::array<uint8_t, 32> ca_digest{};  // Of the authorities that it was asked for and checked against.
  std::string certificate;              // DER; empty if it sent none.
  std::string common_name;
  std::string subject;  // As in RFC 4514.
  /// DER, from the certificate's issuer up. Absent unless revocation lists were consulted.
  std::optional<std::vector<std::string>> issuers;

  // What `is_still_trusted` last found, and for which edition. Only the connection's own worker asks.
  mutable uint64_t judged_edition = 0;
  mutable bool trusted = false;
};

/// What a client's handshake settled. It lasts as long as the connection, so it is kept small, and it
/// outlives reloads, so it points into no configuration.
struct Session {
  std::string server_name;  // Canonical; empty without SNI.
  std::string alpn;
  bool resumed = false;
  EchOutcome ech = EchOutcome::kAbsent;
  bool is_validation = false;  // Of an ACME challenge. It has met no policy, so it must carry no data.
  std::optional<KeyExchange> key_exchange;  // Absent with static RSA, and when TLS 1.2 resumes.
  Fingerprint fingerprint;
  Choice choice;
  std::shared_ptr<const Credential> credential;
  std::shared_ptr<const ClientIdentity> client;  // Null if no certificate was asked for.

  std::string_view version_name() const;  // "1.3" or "1.2".
  std::string_view suite_name() const;    // The IANA name.
  std::string_view leaning_name() const { return name(choice.leaning); }
  std::string_view reason_name() const { return name(choice.reason); }

  /// The client's verified certificate as DER, also after resumption; empty if it sent none.
  std::string_view client_certificate() const { return client ? client->certificate : std::string_view(); }
  std::string_view client_common_name() const { return client ? client->common_name : std::string_view(); }

  /// Whether the certificate that this connection was served is valid for the canonical `host`.
  bool certificate_covers(std::string_view host) const;
};

}  // namespace twostep::tls
