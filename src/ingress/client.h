#pragma once

#include <memory>

#include "base/memory_tally.h"
#include "base/owned_set.h"
#include "ingress/clients.h"
#include "net/closer.h"
#include "net/stream.h"
#include "net/timer.h"
#include "request/connection.h"
#include "upstream/logins.h"

namespace twostep::ingress {

/// Runs one phase of a client's connection: the opening, then a protocol. When the stream fails, it lets go
/// of whatever it has in progress and calls `Client::finish`.
class Driver : public net::Retirable, public net::Stream::Handler {
 public:
  /// The client's timer has expired.
  virtual void on_timeout() = 0;

  /// `Client::draining` has become true.
  virtual void on_drain() {}

  /// Completes what the connection holds by itself, apart from any exchanges.
  virtual void add_to(overload::Holding& holding) const = 0;

  /// Ends whatever is in progress, and closes or finishes the client.
  virtual void give_way() = 0;
};

/// How long a draining connection waits for a request that may already be on its way.
inline constexpr Duration kDrainGrace = std::chrono::seconds(1);

/// One accepted connection, from its first byte to its close.
class Client final : public request::Connection, public SetMember, overload::Holder {
 public:
  Client(Clients& clients, std::shared_ptr<request::Frontend> frontend, uint64_t id);
  ~Client() override;

  void start(Arrival arrival);

  /// Applies the limits on the peer's address, once that is known. A refusal is counted.
  bool admit();

  /// Hands the stream to the next phase.
  void switch_to(std::unique_ptr<Driver> driver);

  /// Serves later requests by a new configuration.
  void move_to(std::shared_ptr<request::Frontend> frontend);

  /// Asks the connection to close once that loses nothing.
  void drain();

  /// Retires the driver, and closes the stream in that way.
  void close(net::Ending ending);

  /// Closes at once, with a reset.
  void abort();

  /// Retires the client, closing the stream if it is still open.
  void finish();

  const net::Peer& peer() const override { return peer_; }
  void learn_local_address() override;
  bool has_hung_up() const override;
  const std::shared_ptr<request::Frontend>& frontend() const override { return frontend_; }
  upstream::Logins& logins() override { return logins_; }

  /// For the opening, which finds out who the peer is.
  net::Peer& mutable_peer() { return peer_; }

  request::WorkerServices& services() const { return clients_.services(); }
  overload::Warden& warden() const { return services().warden(); }
  log::Throttle& log() const { return clients_.log(); }
  const config::Timeouts& timeouts() const { return frontend_->listener().timeouts; }
  net::Stream& stream() { return stream_; }
  net::Timer& timer() { return timer_; }
  bool draining() const { return draining_; }

  /// Says whether any request or tunnel is in progress. Without one, nothing that the client sends is
  /// progress.
  void set_busy(bool busy) { waiting_since_ = busy ? std::nullopt : std::optional(services().loop().now()); }

  /// The address that answers for the connection. Absent for a trusted proxy, and until the peer is known.
  std::optional<IpAddress> accountable() const;

  void note_refusal(std::string_view limit) const { warden().refusals().note(limit, peer_.ip()); }

  /// Logs a breach of TLS or HTTP/2 that ends the connection. A client that merely vanished is not news.
  void log_failure(const net::Stream::Failure& failure);
  void log_violation(std::string_view cause);

 private:
  overload::Holding holding() const override;
  void give_way() override;

  Clients& clients_;
  std::shared_ptr<request::Frontend> frontend_;
  std::shared_ptr<const tls::ServerContext> tls_;  // The stream's channel refers to it, even after a reload.
  net::Peer peer_;
  upstream::Logins logins_;
  net::Stream stream_;
  net::Timer timer_;
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<net::Closer> closer_;
  SharedCount::Unit descriptor_;
  SharedCount::Unit connection_;
  std::unique_ptr<overload::AddressCounts::Unit> connection_of_address_;  // Only if that is limited.
  MemoryEstimate memory_;
  Instant began_;
  std::optional<Instant> waiting_since_ = began_;
  bool admitted_ = false;
  bool draining_ = false;
  bool finished_ = false;
};

}  // namespace twostep::ingress
