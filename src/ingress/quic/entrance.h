#pragma once

#include <functional>
#include <list>
#include <unordered_set>

#include "net/datagram_plan.h"
#include "net/datagram_socket.h"
#include "net/watcher.h"
#include "request/frontend.h"

namespace twostep::quic {
class Metrics;
}

namespace twostep::ingress {

class QuicClient;

/// One worker's use of one UDP port. It outlives reloads, and stays while any worker has connections there,
/// since their datagrams may come to any of the port's sockets.
class Entrance {
 public:
  /// `on_readable` is given the socket.
  Entrance(net::Loop& loop, const net::DatagramPlan::Port& port, size_t worker,
           std::function<void(Entrance&, int)> on_readable);

  /// Takes new connections for `frontend`, from the worker's share of the port's sockets.
  void open(const net::DatagramPlan::Port& port, size_t workers, std::shared_ptr<request::Frontend> frontend,
            quic::Metrics& metrics);

  /// Takes no more connections, and drains those that it has.
  void close();
  bool is_open() const { return is_open_; }

  /// Whether no worker needs the port any longer.
  bool abandoned() const { return port_->users().get() == 0; }

  /// For good, because a successor reads the sockets now.
  void leave_sockets() { readers_.clear(); }
  void set_reading(bool reading);

  void add(QuicClient& client) { clients_.insert(&client); }
  void remove(QuicClient& client);

  void transmit(const Path& path, Bytes datagrams, size_t segment_size);

  /// Whether the socket has room. If not, the client is asked to send once it has.
  bool ready_for(QuicClient& client);

  /// Sends one datagram, if there is room for it now.
  void reply(const Path& path, Bytes datagram);

  const net::DatagramPort& port() const { return *port_; }

  // These two are those of the last time that it was opened.
  const std::shared_ptr<request::Frontend>& frontend() const { return frontend_; }
  quic::Metrics& metrics() const { return *metrics_; }

 private:
  struct Reader {
    Reader(Entrance& owner, int fd) : entrance(owner), socket(fd) {}

    void on_readable() const { entrance.on_readable_(entrance, socket); }

    Entrance& entrance;
    int socket;
    net::Watcher watcher;
  };

  void on_writable();

  net::Loop& loop_;
  net::DatagramPort::Shared port_;
  size_t worker_;
  std::function<void(Entrance&, int)> on_readable_;
  std::list<Reader> readers_;
  net::DatagramWriter writer_;
  net::Watcher writable_;
  std::shared_ptr<request::Frontend> frontend_;
  quic::Metrics* metrics_ = nullptr;
  std::unordered_set<QuicClient*> clients_;
  std::unordered_set<QuicClient*> awaiting_room_;
  SharedCount::Unit use_;  // While it is open or has clients.
  bool is_open_ = false;
};

}  // namespace twostep::ingress
