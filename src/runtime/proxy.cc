#include "runtime/proxy.h"

#include "ingress/client.h"
#include "net/socket.h"
#include "tls/server/listener_metrics.h"

namespace twostep::proxy {

Proxy::Proxy(net::Loop& loop, metrics::Registry& registry)
    : worker_(std::make_unique<WorkerServices>(loop, registry)) {}

Proxy::~Proxy() {
  worker_->when_empty(nullptr);
  for (Client* client : worker_->clients().list()) client->abort();
  frontends_.clear();
  worker_->loop().finish_turn();
}

tls::ListenerMetrics* Proxy::tls_metrics_for(const config::Listener& listener) {
  if (!listener.tls) return nullptr;
  auto& metrics = tls_metrics_[listener.name];
  if (!metrics) metrics = std::make_unique<tls::ListenerMetrics>(worker_->registry(), listener.name);
  return metrics.get();
}

std::shared_ptr<Frontend> Proxy::successor_of(const Frontend& frontend) const {
  std::shared_ptr<Frontend> successor;
  for (const auto& candidate : frontends_) {
    const config::Listener& listener = candidate->listener();
    if (listener.address != frontend.listener().address || listener.mode != frontend.listener().mode)
      continue;
    // Only listeners on port 0 can share an address.
    if (!successor || listener.name == frontend.listener().name) successor = candidate;
  }
  return successor;
}

void Proxy::configure(const std::shared_ptr<const Snapshot>& snapshot) {
  const auto balancers = std::make_shared<std::vector<Balancer>>();
  for (const auto& servers : snapshot->upstreams()) {
    balancers->emplace_back(worker_->loop(), servers, snapshot->http_limits());
  }
  frontends_.clear();
  for (const config::Listener& listener : snapshot->config().listeners) {
    frontends_.push_back(std::make_shared<Frontend>(snapshot, frontends_.size(), balancers,
                                                    worker_->registry(), tls_metrics_for(listener)));
  }
  for (Client* client : worker_->clients().list()) {
    auto successor = successor_of(*client->frontend());
    successor ? client->move_to(std::move(successor)) : client->drain();
  }
}

void Proxy::accept(size_t listener, Descriptor socket, std::optional<Endpoint> peer) {
  const std::shared_ptr<Frontend>& frontend = frontends_[listener];
  if (frontend->snapshot().census()->connections.load(std::memory_order_relaxed) >=
      frontend->config().limits.connections) {
    worker_->count_refusal("connections");
    worker_->client_log().write(worker_->loop().now(), log::Level::kWarning,
                                "refusing connections: limits.connections is reached");
    return net::reset_on_close(socket.get());
  }
  Client& client = worker_->add(std::make_unique<Client>(*worker_, frontend, peer));
  client.start(std::move(socket));
  if (draining_) client.drain();
}

void Proxy::drain(std::function<void()> on_empty) {
  draining_ = true;
  for (Client* client : worker_->clients().list()) client->drain();
  worker_->when_empty(std::move(on_empty));
}

size_t Proxy::connection_count() const { return worker_->clients().size(); }

}  // namespace twostep::proxy
