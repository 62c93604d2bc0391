#pragma once

#include <list>
#include <map>
#include <unordered_map>

#include "ingress/clients.h"
#include "ingress/quic/entrance.h"
#include "net/timer.h"
#include "quic/closed_connections.h"
#include "quic/gate.h"
#include "quic/packet_batch.h"

namespace twostep::ingress {

/// Takes each of one worker's datagrams to its connection, to the worker that has that, or to the gate. It
/// must outlive the worker's clients.
class QuicServer {
 public:
  QuicServer(Clients& clients, const net::Switchboard& switchboard, size_t worker);
  ~QuicServer();

  /// `frontends` and the plan's ports are in the order of the listeners.
  void configure(const net::DatagramPlan& plan,
                 std::span<const std::shared_ptr<request::Frontend>> frontends);

  /// A successor reads the open ports from now on, and passes on what is ours.
  void leave_sockets();

  // The rest is for its clients.

  Clients& clients() const { return clients_; }
  const quic::Issuer& issuer() const { return issuer_; }
  quic::PacketBatch& batch() { return batch_; }

  /// False if the ID is another's.
  bool add_route(const quic::ConnectionId& id, QuicClient& client) {
    return routes_.emplace(id, &client).second;
  }
  void remove_route(const quic::ConnectionId& id) { routes_.erase(id); }
  void remember_closed(std::vector<quic::ConnectionId> ids, const Endpoint& client, Bytes farewell);

 private:
  net::Loop& loop() const { return clients_.services().loop(); }

  void read_socket(Entrance& entrance, int socket);
  void read_inbox();
  bool begin_read();
  void set_reading(bool reading);
  void receive(const Path& path, Bytes datagram);
  bool deliver(const quic::PacketHeader& header, const Path& path, Bytes datagram);
  void meet_stranger(const quic::PacketHeader& header, const Path& path, Bytes datagram);
  Entrance* entrance_for(const Endpoint& local);
  quic::Gate::Welcome welcome_at(const Entrance& entrance) const;
  void drop_abandoned_entrances();

  Clients& clients_;
  net::Switchboard switchboard_;
  size_t worker_;
  quic::Issuer issuer_;
  quic::Gate gate_{issuer_};
  quic::PacketBatch batch_;
  quic::ClosedConnections closed_;
  std::unordered_map<quic::ConnectionId, QuicClient*, quic::ConnectionIdHash> routes_;
  std::map<std::string, quic::Metrics> metrics_;  // By listener name. Connections outlive configurations.
  net::DatagramReader reader_;
  net::DatagramHandler receiver_ = std::bind_front(&QuicServer::receive, this);
  size_t tally_before_read_ = 0;
  std::list<Entrance> entrances_;
  net::Watcher inbox_;
  net::Timer pause_;
  net::Timer abandonment_poll_;
};

}  // namespace twostep::ingress
