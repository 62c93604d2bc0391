#include "runtime/snapshot.h"

namespace twostep::proxy {
namespace {

constexpr metrics::Family kBackendUp{
    "twostep_backend_up", "Whether a server is healthy; for a host name, whether any of its addresses is.",
    metrics::Type::kGauge};

}  // namespace

Snapshot::Snapshot(std::shared_ptr<const config::Config> config, std::shared_ptr<log::Sink> access_log,
                   const Snapshot* previous)
    : config_(std::move(config)),
      access_log_(std::move(access_log)),
      census_(previous != nullptr ? previous->census_ : std::make_shared<Census>()) {
  for (const config::Listener& listener : config_->listeners)
    routers_.emplace_back(listener, config_->upstreams);

  StringMap<const ServerSet*> earlier;
  if (previous != nullptr) {
    for (const auto& servers : previous->upstreams_) earlier[servers->upstream()->name] = servers.get();
  }
  for (const config::Upstream& upstream : config_->upstreams) {
    auto servers = std::make_shared<ServerSet>(std::shared_ptr<const config::Upstream>(config_, &upstream),
                                               earlier[upstream.name]);
    if (servers->has_unresolved_names()) servers->refresh();
    upstreams_.push_back(std::move(servers));
  }
}

void Snapshot::report(metrics::Registry& scrape) const {
  for (const auto& servers : upstreams_) {
    const config::Upstream& upstream = *servers->upstream();
    const auto up = [&](const config::Server& server) -> metrics::Value& {
      return scrape.value(kBackendUp, {{"upstream", upstream.name}, {"server", server.label}});
    };
    for (const config::Server& configured : upstream.servers) up(configured).set(0);
    for (const Server& server : servers->servers()) {
      if (server.health->healthy()) up(*server.configured).set(1);
    }
  }
}

}  // namespace twostep::proxy
