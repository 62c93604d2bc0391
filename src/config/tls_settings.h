#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tls/cert/store.h"
#include "tls/server/options.h"
#include "tls/ticket/keys.h"

namespace twostep::config {

/// The keys that a host name can override. An absent one is inherited.
struct PolicySettings {
  struct ClientAuth {
    std::string ca_path;
    std::optional<tls::ClientAuth> loaded;  // Absent for `off`.
  };

  std::optional<tls::Version> min_version;
  std::optional<tls::CipherList> ciphers;
  std::optional<tls::CipherList> ciphers_tls13;
  std::optional<ClientAuth> client_auth;

  tls::Policy applied_to(tls::Policy inherited) const;
};

struct HostSettings {
  std::vector<std::string> names;
  PolicySettings policy;
};

/// One `tls` section with its files loaded. A listener's starts as a copy of the top-level one, which is
/// how they come to share a store and ticket keys.
struct TlsSettings {
  tls::StoreOptions certificates;
  std::shared_ptr<tls::CertificateStore> store;
  /// Whether certificates are named, even if they did not load.
  bool has_list = false;
  bool has_directory = false;

  PolicySettings policy;
  std::vector<HostSettings> hosts;
  std::vector<tls::KeyExchange> key_exchanges = tls::default_key_exchanges();
  tls::RecordOptions records;

  std::optional<tls::TicketOptions> tickets = tls::TicketOptions{};  // Absent for `off`.
  std::shared_ptr<tls::TicketKeys> ticket_keys;

  tls::ServerOptions server_options(std::vector<std::string> alpn) const;
};

}  // namespace twostep::config
