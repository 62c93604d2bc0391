#pragma once

#include <functional>
#include <memory>

#include "base/owned_set.h"
#include "base/shared_count.h"
#include "request/frontend.h"

namespace twostep::ingress {

class ClientConnection;

/// A connection that has just been accepted.
struct Arrival {
  Descriptor socket;  // Non-blocking. It should have inherited TCP_NODELAY.
  std::optional<Endpoint> address;
  SharedCount::Unit descriptor;  // Of the quotas.
  SharedCount::Unit connection;
};

/// One worker's client connections. Call `abort_all` before it is destroyed.
class Clients {
 public:
  explicit Clients(request::WorkerServices& services);
  ~Clients();

  void accept(const std::shared_ptr<request::Frontend>& frontend, Arrival arrival);

  template <typename Connection>
  Connection& add(std::unique_ptr<Connection> client) {
    return clients_.add(std::move(client));
  }

  /// Moves each connection to the frontend that `successor_of` gives for its own. With null, it drains.
  void move_all(
      const std::function<std::shared_ptr<request::Frontend>(const request::Frontend&)>& successor_of);

  /// Lets every connection finish what it is doing and close. Calls `on_empty` from the loop when none is
  /// left.
  void drain(std::function<void()> on_empty);

  /// Resets the connections that are still open.
  void abort_all();

  /// Retires a client whose connection has closed.
  void remove(ClientConnection& client);

  /// For `Peer::id`.
  uint64_t next_id() { return ++last_id_; }

  bool draining() const { return draining_; }
  size_t size() const { return clients_.size(); }
  request::WorkerServices& services() const { return services_; }

  /// Apart from the backends', so that a flood of one kind hides no other.
  log::Throttle& log() { return log_; }

 private:
  void announce_if_empty();

  request::WorkerServices& services_;
  log::Throttle log_;
  OwnedSet<ClientConnection> clients_;
  std::function<void()> on_empty_;
  uint64_t last_id_ = 0;
  bool draining_ = false;
};

}  // namespace twostep::ingress
