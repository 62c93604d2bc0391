#pragma once

#include <memory>
#include <vector>

#include "config/config.h"
#include "runtime/shared_state.h"

namespace twostep::acme {
class Inventory;
}

namespace twostep::tls {
class CertificateStore;
class ClientTrust;
class EchKeys;
class ServerContext;
class TicketKeys;
}  // namespace twostep::tls

namespace twostep::runtime {

/// The listeners' TLS settings, made ready for handshakes.
struct TlsContexts {
  /// Blocks to read ticket secrets, ECH keys and stored certificates.
  static Result<TlsContexts> make(const config::Config& config, SharedState& state);

  /// For a command that serves nothing.
  static Result<TlsContexts> make(const config::Config& config);

  std::vector<std::shared_ptr<const tls::ServerContext>> by_listener;  // Null in redirect mode.

  // Each that a listener uses, once.
  std::vector<std::shared_ptr<tls::CertificateStore>> stores;
  std::vector<std::shared_ptr<tls::TicketKeys>> ticket_keys;
  std::vector<std::shared_ptr<tls::EchKeys>> ech_keys;
  std::vector<std::shared_ptr<tls::ClientTrust>> client_trusts;
  std::vector<std::shared_ptr<acme::Inventory>> inventories;
};

}  // namespace twostep::runtime
