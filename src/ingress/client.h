#pragma once

#include <memory>

#include "base/memory_tally.h"
#include "ingress/client_connection.h"
#include "net/closer.h"
#include "net/stream.h"
#include "net/timer.h"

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

/// One connection over TCP or a Unix socket, from its first byte to its close.
class Client final : public ClientConnection {
 public:
  Client(Clients& clients, std::shared_ptr<request::Frontend> frontend);
  ~Client() override;

  void start(Arrival arrival);

  /// Hands the stream to the next phase.
  void switch_to(std::unique_ptr<Driver> driver);

  /// Retires the driver, and closes the stream in that way.
  void close(net::Ending ending);

  /// Closes at once, with a reset.
  void abort() override;

  /// Retires the client, closing the stream if it is still open.
  void finish();

  void learn_local_address() override;
  bool has_hung_up() const override;

  net::Stream& stream() { return stream_; }
  net::Timer& timer() { return timer_; }

  /// Logs a breach of TLS. A client that merely vanished is not news.
  void log_failure(const net::Stream::Failure& failure);

 private:
  void on_drain() override;
  overload::Holding holding() const override;
  void give_way() override;

  net::Stream stream_;
  net::Timer timer_;
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<net::Closer> closer_;
  SharedCount::Unit descriptor_;
  SharedCount::Unit connection_;
  MemoryEstimate memory_;
};

}  // namespace twostep::ingress
