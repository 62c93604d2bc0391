#include "ingress/clients.h"

#include "ingress/client.h"

namespace twostep::ingress {

Clients::Clients(request::WorkerServices& services) : services_(services) {}

Clients::~Clients() = default;

void Clients::accept(const std::shared_ptr<request::Frontend>& frontend, Arrival arrival) {
  Client& client = add(std::make_unique<Client>(*this, frontend));
  client.start(std::move(arrival));
  if (draining_) client.drain();
}

void Clients::abort_all() {
  on_empty_ = nullptr;
  for (ClientConnection* client : clients_.list()) client->abort();
}

void Clients::move_all(
    const std::function<std::shared_ptr<request::Frontend>(const request::Frontend&)>& successor_of) {
  for (ClientConnection* client : clients_.list()) {
    if (auto successor = successor_of(*client->frontend())) {
      client->move_to(std::move(successor));
    } else {
      client->drain();
    }
  }
}

void Clients::drain(std::function<void()> on_empty) {
  draining_ = true;
  for (ClientConnection* client : clients_.list()) client->drain();
  on_empty_ = std::move(on_empty);
  announce_if_empty();
}

void Clients::remove(ClientConnection& client) {
  services_.loop().retire(clients_.remove(client));
  announce_if_empty();
}

void Clients::announce_if_empty() {
  if (on_empty_ && clients_.empty()) services_.loop().mailbox()->post(std::exchange(on_empty_, nullptr));
}

}  // namespace twostep::ingress
