#include "runtime/proxy.h"

#include "base/features.h"
#include "ingress/quic/quic_server.h"
#include "tls/server/listener_metrics.h"

namespace twostep::runtime {
namespace {

std::optional<uint16_t> http3_port(const net::DatagramPlan& datagrams, size_t index,
                                   const config::Listener& listener) {
  if (datagrams.ports.empty() || !datagrams.ports[index].port) return std::nullopt;
  return listener.http3->public_port.value_or(datagrams.ports[index].port->address().port);
}

}  // namespace

Proxy::Proxy(net::Loop& loop, metrics::Registry& registry, overload::Arbiter& arbiter, size_t worker)
    : services_(loop, registry, arbiter),
      balancers_(std::make_shared<request::Frontend::Balancers>()),
      clients_(services_),
      worker_(worker) {}

Proxy::~Proxy() {
  // The pools retire their connections, which must go before the warden that knows them.
  clients_.abort_all();
  services_.loop().finish_turn();
  quic_.reset();
  frontends_.clear();
  balancers_.reset();
  services_.loop().finish_turn();
}

std::shared_ptr<request::Frontend::Balancers> Proxy::renew_balancers(const Snapshot& snapshot) {
  StringMap<std::shared_ptr<upstream::Balancer>> earlier;
  for (const auto& balancer : *balancers_) earlier[balancer->settings().name] = balancer;
  auto balancers = std::make_shared<request::Frontend::Balancers>();
  for (const auto& servers : snapshot.upstreams) {
    auto& balancer = balancers->emplace_back(earlier[servers->settings()->name]);
    if (balancer) {
      balancer->follow(servers);
    } else {
      balancer = std::make_shared<upstream::Balancer>(services_.warden(), services_.registry(), servers);
    }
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

void Proxy::configure(const Snapshot& snapshot, const net::DatagramPlan& datagrams) {
  balancers_ = renew_balancers(snapshot);
  frontends_.clear();
  for (const auto& dispatcher : snapshot.dispatchers) {
    const size_t index = frontends_.size();
    census::Recorder recorder;
    if (const auto& forecaster = snapshot.forecasters[index])
      recorder = {snapshot.census->table_of(worker_), forecaster->rulebook()};
    frontends_.push_back(std::make_shared<request::Frontend>(
        services_, dispatcher, balancers_, snapshot.access_log, tls_metrics_for(dispatcher->listener()),
        http3_port(datagrams, index, dispatcher->listener()), std::move(recorder)));
  }
  clients_.move_all([this](const request::Frontend& frontend) { return successor_of(frontend); });
  if constexpr (kHasHttp3) {
    if (worker_ >= datagrams.switchboard.workers()) return;
    if (!quic_) quic_ = std::make_shared<ingress::QuicServer>(clients_, datagrams.switchboard, worker_);
    quic_->configure(datagrams, frontends_);
  }
}

void Proxy::leave_sockets() {
  if constexpr (kHasHttp3) {
    if (quic_) quic_->leave_sockets();
  }
}

}  // namespace twostep::runtime
