#pragma once

#include "base/owned_set.h"
#include "net/stream.h"
#include "net/timer.h"
#include "upstream/carrier.h"
#include "upstream/connection_pool.h"

namespace twostep::upstream {

/// What connections to a backend share in both HTTP versions: connecting, and their place in the pool.
class Connection : public net::Retirable, public SetMember, protected net::Stream::Handler {
 public:
  /// Whether it can take another request.
  virtual bool has_room() const = 0;
  virtual Carrier& lend(Carrier::Handler& handler, const Caller& caller) = 0;

  /// Closes a connection that carries nothing, with any farewell that its protocol has.
  virtual void leave();

  Sharing sharing() const { return sharing_; }
  bool ready() const { return ready_; }

  /// For how long the backend may have thought the connection idle.
  Duration quiet_time() const;

 protected:
  Connection(ConnectionPool& pool, const Caller& caller);

  /// The connection is ready for requests.
  virtual void on_connected() = 0;

  /// The connection has been closed; those who use it must be told.
  virtual void on_lost(const BackendError& error) = 0;

  /// Goes on connecting for at least that long.
  void extend_connect_timeout(Duration timeout);

  /// Puts the connection on the pool's list for lending, or takes it off.
  void set_available(bool available);

  /// Starts or stops the wait after which an unused connection leaves.
  void set_idle(bool idle);

  /// Says that the backend may have finished, though its response is still being read.
  void note_maybe_quiet();

  /// Tells later connections how many streams the server takes, unless it is zero.
  void remember_stream_limit(size_t limit);

  /// Closes and retires the connection. It must not touch its pool afterwards.
  void close();
  void lose(const BackendError& error);

  const Settings& settings() const { return *settings_; }
  const http::Limits& limits() const { return settings_->limits; }
  net::Stream& stream() { return stream_; }
  const net::Stream& stream() const { return stream_; }

 private:
  void on_ready() final;
  void on_failure(const net::Stream::Failure& failure) final;
  void on_timeout();
  Duration idle_timeout() const;

  ConnectionPool* pool_;
  std::shared_ptr<const Settings> settings_;
  net::Stream stream_;
  net::Timer timer_;
  std::unique_ptr<tls::Handshake> handshake_;
  Instant connect_deadline_;
  std::optional<Instant> quiet_since_;
  uint64_t owner_;
  Sharing sharing_;
  bool ready_ = false;
  bool available_ = false;
};

}  // namespace twostep::upstream
