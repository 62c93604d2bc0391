#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace twostep::tls {

/// What a client's handshake settled. It lasts as long as the connection, so it is kept small.
struct Session {
  std::string server_name;  // Canonical; empty without SNI.
  std::string alpn;
  bool resumed = false;

  std::string_view version_name() const;  // "1.3" or "1.2".
  std::string_view suite_name() const;    // The IANA name.
  std::string_view leaning_name() const;
  std::string_view reason_name() const;

  /// The client's verified certificate as DER, also after resumption; empty if it sent none.
  std::string_view client_certificate() const;
  std::string_view client_common_name() const;

  /// Whether the certificate that this connection was served is valid for the canonical `host`.
  bool certificate_covers(std::string_view host) const;
};

}  // namespace twostep::tls
