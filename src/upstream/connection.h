#pragma once

#include "base/memory_tally.h"
#include "base/owned_set.h"
#include "net/stream.h"
#include "net/timer.h"
#include "upstream/carrier.h"
#include "upstream/connection_pool.h"

namespace twostep::upstream {

/// What connections to a backend share in both HTTP versions: connecting, and their place in the pool.
class Connection : public net::Retirable, public SetMember, protected net::Stream::Handler, overload::Holder {
 public:
  /// Whether it can take that request too.
  virtual bool has_room_for(const Caller& caller) const = 0;
  virtual Carrier& lend(Carrier::Handler& handler, const Caller& caller) = 0;

  /// Closes a connection that carries nothing, with any farewell that its protocol has.
  virtual void leave();

  /// The same, for a reason that clients can give at any rate.
  void leave_early();

  /// Lets go of an idle connection so that another worker can use it. Null if it cannot move.
  std::shared_ptr<Handover> hand_over();

  /// Whether it was slowed for a shortage of memory that is over.
  bool needlessly_slow() const { return stream_.cramped() && !stream_.loop().short_of_memory(); }

  bool idle() const { return idle_; }
  Sharing sharing() const { return sharing_; }
  bool ready() const { return ready_; }

  /// For how long the backend may have thought the connection idle.
  Duration quiet_time() const;

 protected:
  /// `bytes` is an estimate of its memory, without buffers.
  Connection(ConnectionPool& pool, const Caller& caller, Permit permit, size_t bytes);
  Connection(ConnectionPool& pool, Handover& handover, size_t bytes);

  /// Adds a request's part of the connection, which `sharers` use.
  void add_share_to(overload::Holding& holding, size_t sharers) const;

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

  bool must_spare_port() const { return pool_->server().occupancy->must_spare_port(stream_.loop().now()); }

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
  overload::Holding holding() const final;
  void give_way() final;
  void on_timeout();
  void mark_idle(bool idle);
  Duration idle_timeout() const;

  ConnectionPool* pool_;
  std::shared_ptr<const Settings> settings_;
  Permit permit_;
  net::Stream stream_;
  net::Timer timer_;
  std::unique_ptr<tls::Handshake> handshake_;
  Instant connect_deadline_;
  std::optional<Instant> quiet_since_;
  MemoryEstimate memory_;  // Nothing while it is idle: no client answers for it then.
  size_t bytes_;
  uint64_t owner_ = 0;
  Sharing sharing_ = Sharing::kAnyone;
  bool ready_ = false;
  bool available_ = false;
  bool idle_ = false;
};

}  // namespace twostep::upstream
