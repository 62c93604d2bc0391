#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/owned_set.h"
#include "net/timer.h"
#include "request/frontend.h"

namespace twostep::ingress {

class Client;

/// What `limits` caps across all workers. It changes per connection, never per request.
struct Census {
  std::atomic<size_t> connections = 0;
  std::atomic<size_t> handshakes = 0;
};

/// One worker's client connections. Destruction resets those that are still open.
class Clients {
 public:
  Clients(request::WorkerServices& services, Census& census);
  ~Clients();

  /// Takes a non-blocking socket, which should have inherited TCP_NODELAY. Past a limit the connection is
  /// refused and counted.
  void accept(const std::shared_ptr<request::Frontend>& frontend, Descriptor socket,
              std::optional<Endpoint> address);

  /// Moves each connection to the frontend that `successor_of` gives for its own. With null, it drains.
  void move_all(
      const std::function<std::shared_ptr<request::Frontend>(const request::Frontend&)>& successor_of);

  /// Lets every connection finish what it is doing and close. Calls `on_empty` from the loop when none is
  /// left.
  void drain(std::function<void()> on_empty);

  /// Retires a client whose connection has closed.
  void remove(Client& client);

  size_t size() const { return clients_.size(); }
  request::WorkerServices& services() const { return services_; }
  Census& census() const { return census_; }

  /// Apart from the backends', so that a flood of one kind hides no other.
  log::Throttle& log() { return log_; }

 private:
  void announce_if_empty();
  void tend_memory();

  request::WorkerServices& services_;
  Census& census_;
  log::Throttle log_;
  OwnedSet<Client> clients_;
  std::function<void()> on_empty_;
  net::Timer memory_timer_;
  size_t most_clients_ = 0;  // Since memory was last given back.
  uint64_t last_id_ = 0;
  bool draining_ = false;
};

}  // namespace twostep::ingress
