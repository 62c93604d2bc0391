#pragma once

#include <memory>

#include "base/owned_set.h"
#include "net/closer.h"
#include "net/peer.h"
#include "net/stream.h"
#include "net/timer.h"
#include "request/frontend.h"
#include "request/worker_services.h"
#include "upstream/logins.h"

namespace twostep::proxy {

/// Runs one phase of a client's connection: the opening, then a protocol. When the stream fails, it lets go
/// of whatever it has in progress and calls `Client::finish`.
class Driver : public net::Retirable, public net::Stream::Handler {
 public:
  /// The client's timer has expired.
  virtual void on_timeout() = 0;

  /// `Client::draining` has become true.
  virtual void on_drain() {}
};

/// How long a draining connection waits for a request that may already be on its way.
inline constexpr Duration kDrainGrace = std::chrono::seconds(1);

/// One accepted connection, from its first byte to its close.
class Client final : public net::Retirable, public SetMember {
 public:
  Client(WorkerServices& worker, std::shared_ptr<Frontend> frontend, std::optional<Endpoint> address);
  ~Client() override;

  void start(Descriptor socket);

  /// Hands the stream to the next phase.
  void switch_to(std::unique_ptr<Driver> driver);

  /// Serves later requests by a new configuration.
  void move_to(std::shared_ptr<Frontend> frontend) { frontend_ = std::move(frontend); }

  /// Asks the connection to close once that loses nothing.
  void drain();

  /// Retires the driver, and closes the stream in that way.
  void close(net::Ending ending);

  /// Closes at once, with a reset.
  void abort();

  /// Retires the client, closing the stream if it is still open.
  void finish();

  WorkerServices& worker() const { return worker_; }
  const std::shared_ptr<Frontend>& frontend() const { return frontend_; }
  const config::Timeouts& timeouts() const { return frontend_->listener().timeouts; }
  net::Stream& stream() { return stream_; }
  net::Timer& timer() { return timer_; }
  Peer& peer() { return peer_; }
  Logins& logins() { return logins_; }
  bool draining() const { return draining_; }

  /// Logs a breach of TLS or HTTP/2 that ends the connection. A client that merely vanished is not news.
  void log_failure(const net::Stream::Failure& failure);
  void log_violation(std::string_view cause);

  /// Fills in `Peer::local`, which costs a system call and is seldom needed.
  void learn_local_address();

  /// The authority of a request that names none (RFC 9112 §3.3).
  std::string default_authority();

 private:
  WorkerServices& worker_;
  std::shared_ptr<Frontend> frontend_;
  std::shared_ptr<const tls::ServerContext> tls_;  // The stream's channel refers to it, even after a reload.
  Peer peer_;
  Logins logins_;
  net::Stream stream_;
  net::Timer timer_;
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<net::Closer> closer_;
  bool draining_ = false;
  bool finished_ = false;
};

}  // namespace twostep::proxy
