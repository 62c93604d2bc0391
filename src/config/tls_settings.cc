#include "config/tls_settings.h"

namespace twostep::config {

tls::Policy PolicySettings::applied_to(tls::Policy inherited) const {
  if (min_version) inherited.min_version = *min_version;
  if (ciphers) inherited.ciphers = *ciphers;
  if (ciphers_tls13) inherited.ciphers_tls13 = *ciphers_tls13;
  if (client_auth) inherited.client_auth = client_auth->loaded;
  return inherited;
}

const tls::Credential* CertificateSettings::file_for(std::string_view host, WallTime now) const {
  for (const tls::CredentialPtr& credential : credentials) {
    if (credential->covers(host) && credential->valid_at(now)) return credential.get();
  }
  return nullptr;
}

tls::ServerOptions TlsSettings::server_options(std::vector<std::string> alpn) const {
  tls::ServerOptions options{.policy = policy.applied_to({}),
                             .leanings = leanings,
                             .key_exchanges = key_exchanges,
                             .alpn = {std::move(alpn)},
                             .records = records};
  for (const HostSettings& host : hosts)
    options.hosts.push_back({host.names, host.policy.applied_to(options.policy)});
  return options;
}

}  // namespace twostep::config
