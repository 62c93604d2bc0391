#include "runtime/tls_contexts.h"

#include <algorithm>
#include <tuple>

#include "config/tls_settings.h"
#include "tls/cert/client_trust.h"
#include "tls/cert/directory.h"
#include "tls/cert/store.h"
#include "tls/ech/keys.h"
#include "tls/server/context.h"

namespace twostep::runtime {
namespace {

std::shared_ptr<tls::CertificateStore> make_store(const config::CertificateSettings& settings,
                                                  SharedState& state) {
  if (settings.directory.empty()) return std::make_shared<tls::CertificateStore>(settings.credentials);
  const auto directory = state.keep<tls::CertificateDirectory>(
      fmt::format("{} {}", settings.cache_size, settings.directory),
      [&] { return std::make_shared<tls::CertificateDirectory>(settings.directory, settings.cache_size); });
  return std::make_shared<tls::CertificateStore>(settings.credentials, *directory);
}

Result<std::shared_ptr<tls::TicketKeys>> claim_ticket_keys(const tls::TicketOptions& options,
                                                           SharedState& state) {
  const std::string name = fmt::format("{} {}", options.rotate.count(), options.secret_file);
  // Random keys exist nowhere else, whereas a file is read anew.
  return state.renew<tls::TicketKeys>(name, [&](const std::shared_ptr<tls::TicketKeys>& earlier) {
    return earlier && options.secret_file.empty() ? earlier : tls::TicketKeys::create(options);
  });
}

/// Listeners that name one file share its keys, but each configuration reads it anew.
Result<std::shared_ptr<tls::EchKeys>> claim_ech_keys(const std::string& path, SharedState& state) {
  return state.renew<tls::EchKeys>(path, [&](const auto& /*earlier*/) { return tls::EchKeys::load(path); });
}

void add_client_trust(const tls::Policy& policy, SharedState& state, TlsContexts& made) {
  if (!policy.client_auth) return;
  const std::shared_ptr<tls::ClientTrust>& trust = policy.client_auth->trust;
  std::ignore =
      state.renew<tls::ClientTrust>(trust->name(), [&](const std::shared_ptr<tls::ClientTrust>& earlier) {
        if (earlier) trust->log_lost_lists(*earlier);
        return made.client_trusts.emplace_back(trust);
      });
}

}  // namespace

Result<TlsContexts> TlsContexts::make(const config::Config& config, SharedState& state) {
  TlsContexts made;
  std::map<const config::CertificateSettings*, std::shared_ptr<tls::CertificateStore>> stores;
  for (const config::Listener& listener : config.listeners) {
    auto& context = made.by_listener.emplace_back();
    if (!listener.tls) continue;
    tls::ServerOptions options = listener.tls->server_options(listener.alpn);

    auto& store = stores[listener.tls->certificates.get()];
    if (!store) store = made.stores.emplace_back(make_store(*listener.tls->certificates, state));
    options.certificates = store;
    if (listener.tls->tickets) {
      const auto keys = claim_ticket_keys(*listener.tls->tickets, state);
      if (!keys) return tl::unexpected(keys.error());
      if (std::ranges::count(made.ticket_keys, *keys) == 0) made.ticket_keys.push_back(*keys);
      options.ticket_keys = *keys;
    }
    if (listener.tls->ech) {
      const auto keys = claim_ech_keys(listener.tls->ech->key_file, state);
      if (!keys) return tl::unexpected(keys.error());
      if (std::ranges::count(made.ech_keys, *keys) == 0) made.ech_keys.push_back(*keys);
      options.ech_keys = *keys;
    }
    add_client_trust(options.policy, state, made);
    for (const tls::HostPolicy& host : options.hosts) add_client_trust(host.policy, state, made);

    const auto created = tls::ServerContext::create(std::move(options));
    if (!created) return fail("listener {}: {}", listener.name, created.error());
    context = *created;
  }
  return made;
}

Result<TlsContexts> TlsContexts::make(const config::Config& config) {
  SharedState state;
  return make(config, state);
}

}  // namespace twostep::runtime
