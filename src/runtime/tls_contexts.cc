#include "runtime/tls_contexts.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "acme/serving/inventory.h"
#include "acme/serving/proofs.h"
#include "config/tls_settings.h"
#include "tls/cert/client_trust.h"
#include "tls/cert/directory.h"
#include "tls/cert/store.h"
#include "tls/ech/keys.h"
#include "tls/server/context.h"

namespace twostep::runtime {
namespace {

acme::Inventory::Options inventory_options(const config::Config& config, const config::Acme& settings) {
  acme::Inventory::Options options{.settings = settings};
  std::set<const config::CertificateSettings*> users;
  for (const config::Listener& listener : config.listeners) {
    options.answers_http |= listener.mode == config::Mode::kRedirect;
    if (!listener.tls || listener.tls->certificates->acme.get() != &settings) continue;
    users.insert(listener.tls->certificates.get());
    options.cache_size = std::max(options.cache_size, listener.tls->certificates->cache_size);
  }
  std::vector<std::string> wanted = settings.names;
  std::erase_if(wanted, [&](const std::string& name) {
    return std::ranges::all_of(users,
                               [&](const auto* user) { return user->file_for(name, WallClock::now()); });
  });
  options.subjects = acme::Subject::from_names(wanted);
  return options;
}

std::shared_ptr<tls::CertificateDirectory> claim_directory(const config::CertificateSettings& settings,
                                                           SharedState& state) {
  if (settings.directory.empty()) return nullptr;
  return *state.keep<tls::CertificateDirectory>(
      fmt::format("{} {}", settings.cache_size, settings.directory),
      [&] { return std::make_shared<tls::CertificateDirectory>(settings.directory, settings.cache_size); });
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
  std::map<const config::Acme*, std::shared_ptr<acme::Inventory>> inventories;
  for (const auto& settings : config.acme) {
    const auto inventory =
        state.renew<acme::Inventory>(std::to_string(inventories.size()), [&](const auto& earlier) {
          return acme::Inventory::open(inventory_options(config, *settings), earlier);
        });
    if (!inventory) return tl::unexpected(inventory.error());
    inventories[settings.get()] = made.inventories.emplace_back(*inventory);
  }

  std::map<const config::CertificateSettings*, std::shared_ptr<tls::CertificateStore>> stores;
  for (const config::Listener& listener : config.listeners) {
    auto& context = made.by_listener.emplace_back();
    if (!listener.tls) continue;
    tls::ServerOptions options = listener.tls->server_options(listener.alpn);

    const config::CertificateSettings& certificates = *listener.tls->certificates;
    options.alpn.find_validation = acme::validation_finder(config, certificates.acme.get());
    auto& store = stores[&certificates];
    if (!store) {
      store = made.stores.emplace_back(std::make_shared<tls::CertificateStore>(
          certificates.credentials, claim_directory(certificates, state),
          inventories[certificates.acme.get()]));
    }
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
