#include "runtime/proxy.h"

#include "tls/server/listener_metrics.h"

namespace twostep::runtime {

Proxy::Proxy(net::Loop& loop, metrics::Registry& registry, ingress::Census& census)
    : services_(loop, registry),
      balancers_(std::make_shared<request::Frontend::Balancers>()),
      clients_(services_, census) {}

Proxy::~Proxy() = default;

std::shared_ptr<request::Frontend::Balancers> Proxy::make_balancers(const Snapshot& snapshot) const {
  StringMap<const upstream::Balancer*> earlier;
  for (const upstream::Balancer& balancer : *balancers_) earlier[balancer.settings().name] = &balancer;
  auto balancers = std::make_shared<request::Frontend::Balancers>();
  for (const auto& servers : snapshot.upstreams) {
    balancers->emplace_back(services_.loop(), servers, earlier[servers->settings()->name]);
  }
  return balancers;
}

tls::ListenerMetrics* Proxy::tls_metrics_for(const config::Listener& listener) {
  if (!listener.tls) return nullptr;
  auto& metrics = tls_metrics_[listener.name];
  if (!metrics) metrics = std::make_unique<tls::ListenerMetrics>(services_.registry(), listener.name);
  return metrics.get();
}

std::shared_ptr<request::Frontend> Proxy::successor_of(const request::Frontend& frontend) const {
  std::shared_ptr<request::Frontend> successor;
  for (const auto& candidate : frontends_) {
    const config::Listener& listener = candidate->listener();
    if (listener.address != frontend.listener().address || listener.mode != frontend.listener().mode)
      continue;
    // Only listeners on port 0 can share an address.
    if (!successor || listener.name == frontend.listener().name) successor = candidate;
  }
  return successor;
}

void Proxy::configure(const Snapshot& snapshot) {
  balancers_ = make_balancers(snapshot);
  frontends_.clear();
  for (const auto& dispatcher : snapshot.dispatchers) {
    frontends_.push_back(std::make_shared<request::Frontend>(
        services_, dispatcher, balancers_, snapshot.access_log, tls_metrics_for(dispatcher->listener())));
  }
  clients_.move_all([this](const request::Frontend& frontend) { return successor_of(frontend); });
}

}  // namespace twostep::runtime
