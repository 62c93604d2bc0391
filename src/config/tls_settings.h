#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/acme.h"
#include "tls/cert/credential.h"
#include "tls/server/options.h"
#include "tls/ticket/keys.h"

namespace twostep::config {

/// The keys that a host name can override. An absent one is inherited.
struct PolicySettings {
  struct ClientAuth {
    std::string ca_path;
    std::string crl_path;                   // Empty for none.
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

struct CertificateSettings {
  std::vector<tls::CredentialPtr> credentials;  // In the order configured.
  std::string directory;                        // Holds NAME.pem files; empty for none.
  size_t cache_size = 10'000;                   // How many of the directory's certificates stay loaded.
  std::shared_ptr<const Acme> acme;             // Null for none.

  /// The first of `credentials` that is for the canonical `host` and valid; null if none is.
  const tls::Credential* file_for(std::string_view host, WallTime now) const;
};

struct EchSettings {
  std::string key_file;
  std::vector<std::string> public_names;  // As the file had them when it was checked.
};

/// One `tls` section with its files loaded. A listener's starts as a copy of the top-level one.
struct TlsSettings {
  /// Listeners that inherit their certificates have the same object.
  std::shared_ptr<const CertificateSettings> certificates = std::make_shared<CertificateSettings>();
  /// Whether certificates are named, even if they did not load.
  bool has_list = false;
  bool has_directory = false;

  PolicySettings policy;
  std::vector<HostSettings> hosts;
  std::vector<tls::LeaningRule> leanings;
  std::vector<tls::KeyExchange> key_exchanges = tls::default_key_exchanges();
  tls::RecordOptions records;

  std::optional<tls::TicketOptions> tickets = tls::TicketOptions{};  // Absent for `off`.
  std::optional<EchSettings> ech;

  /// All but the certificate store and the ticket and ECH keys, which are state.
  tls::ServerOptions server_options(std::vector<std::string> alpn) const;
};

}  // namespace twostep::config
