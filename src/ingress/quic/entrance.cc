#include "ingress/quic/entrance.h"

#include "ingress/quic/quic_client.h"

namespace twostep::ingress {
namespace {

/// A process that has given up its privileges may have fewer sockets than workers.
int sending_socket(const net::DatagramPlan::Port& port, size_t worker) {
  return port.sockets[worker % port.sockets.size()];
}

}  // namespace

Entrance::Entrance(net::Loop& loop, const net::DatagramPlan::Port& port, size_t worker,
                   std::function<void(Entrance&, int)> on_readable)
    : loop_(loop),
      port_(port.port),
      worker_(worker),
      on_readable_(std::move(on_readable)),
      writer_(sending_socket(port, worker), port_->address()) {
  writable_.assign<&Entrance::on_writable>(loop, sending_socket(port, worker), EV_WRITE, this);
}

void Entrance::open(const net::DatagramPlan::Port& port, size_t workers,
                    std::shared_ptr<request::Frontend> frontend, quic::Metrics& metrics) {
  is_open_ = true;
  use_ = port_->users().take();
  frontend_ = std::move(frontend);
  metrics_ = &metrics;
  readers_.clear();
  for (size_t index = worker_; index < port.sockets.size(); index += workers) {
    Reader& reader = readers_.emplace_back(*this, port.sockets[index]);
    reader.watcher.assign<&Reader::on_readable>(loop_, reader.socket, EV_READ, &reader);
  }
  set_reading(true);
}

void Entrance::close() {
  is_open_ = false;
  for (QuicClient* client : clients_) client->drain();
  if (clients_.empty()) use_ = {};
}

void Entrance::set_reading(bool reading) {
  for (Reader& reader : readers_) reader.watcher.enable(reading);
}

void Entrance::remove(QuicClient& client) {
  clients_.erase(&client);
  awaiting_room_.erase(&client);
  if (!is_open_ && clients_.empty()) use_ = {};
}

void Entrance::transmit(const Path& path, Bytes datagrams, size_t segment_size) {
  writer_.send(path, datagrams, segment_size);
  if (writer_.blocked()) writable_.enable();
}

bool Entrance::ready_for(QuicClient& client) {
  if (writer_.blocked()) awaiting_room_.insert(&client);
  return !writer_.blocked();
}

void Entrance::reply(const Path& path, Bytes datagram) {
  if (!writer_.blocked() && !datagram.empty()) transmit(path, datagram, datagram.size());
}

void Entrance::on_writable() {
  writer_.resume();
  if (writer_.blocked()) return;
  writable_.enable(false);
  for (QuicClient* client : std::exchange(awaiting_room_, {})) client->schedule_send();
}

}  // namespace twostep::ingress
