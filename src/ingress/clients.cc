#include "ingress/clients.h"

#include <malloc.h>

#include <algorithm>

#include "ingress/client.h"
#include "net/socket.h"

namespace twostep::ingress {
namespace {

constexpr metrics::Family kBufferBytes{
    "twostep_buffer_bytes", "Memory that holds bytes on their way through.", metrics::Type::kGauge};

constexpr Duration kMemoryInterval = std::chrono::seconds(1);
constexpr size_t kDeparturesWorthTrimming = 500;

}  // namespace

Clients::Clients(request::WorkerServices& services, Census& census)
    : services_(services), census_(census), memory_timer_(services.loop(), [this] { tend_memory(); }) {
  tend_memory();
}

Clients::~Clients() {
  on_empty_ = nullptr;
  for (Client* client : clients_.list()) client->abort();
  services_.loop().finish_turn();
}

void Clients::accept(const std::shared_ptr<request::Frontend>& frontend, Descriptor socket,
                     std::optional<Endpoint> address) {
  if (census_.connections.load(std::memory_order_relaxed) >= frontend->config().limits.connections) {
    services_.count_refusal("connections");
    log_.write(services_.loop().now(), log::Level::kWarning,
               "refusing connections: limits.connections is reached");
    return net::reset_on_close(socket.get());
  }
  census_.connections.fetch_add(1, std::memory_order_relaxed);
  if (!memory_timer_.running()) memory_timer_.start(kMemoryInterval);
  Client& client = clients_.add(
      std::make_unique<Client>(*this, frontend, net::Peer{.id = ++last_id_, .address = address}));
  most_clients_ = std::max(most_clients_, clients_.size());
  client.start(std::move(socket));
  if (draining_) client.drain();
}

void Clients::move_all(
    const std::function<std::shared_ptr<request::Frontend>(const request::Frontend&)>& successor_of) {
  for (Client* client : clients_.list()) {
    if (auto successor = successor_of(*client->frontend())) {
      client->move_to(std::move(successor));
    } else {
      client->drain();
    }
  }
}

void Clients::drain(std::function<void()> on_empty) {
  draining_ = true;
  for (Client* client : clients_.list()) client->drain();
  on_empty_ = std::move(on_empty);
  announce_if_empty();
}

void Clients::remove(Client& client) {
  census_.connections.fetch_sub(1, std::memory_order_relaxed);
  services_.loop().retire(clients_.remove(client));
  announce_if_empty();
}

void Clients::announce_if_empty() {
  if (on_empty_ && clients_.empty()) services_.loop().mailbox()->post(std::exchange(on_empty_, nullptr));
}

void Clients::tend_memory() {
  services_.registry().value(kBufferBytes).set(static_cast<int64_t>(Buffer::borrowed_bytes()));
  // By itself, malloc returns only the top of its heap to the system.
  if (most_clients_ >= 2 * clients_.size() + kDeparturesWorthTrimming) {
    most_clients_ = clients_.size();
    malloc_trim(0);
  }
  if (!clients_.empty()) memory_timer_.start(kMemoryInterval);
}

}  // namespace twostep::ingress
