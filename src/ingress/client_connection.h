#pragma once

#include <memory>

#include "base/owned_set.h"
#include "ingress/clients.h"
#include "request/connection.h"
#include "tls/server/handshake_base.h"
#include "upstream/logins.h"

namespace twostep::ingress {

/// How long a draining connection waits for a request that may already be on its way.
inline constexpr Duration kDrainGrace = std::chrono::seconds(1);

/// A handshake takes a few round trips, and a draining server should not wait long for one that has stalled.
inline constexpr Duration kDrainingHandshake = 3 * kDrainGrace;

/// What a client's connection is over TCP and QUIC alike: who it is, which limits it counts against, and
/// which configuration serves it.
class ClientConnection : public request::Connection, public SetMember, protected overload::Holder {
 public:
  /// Applies the limits on the peer's address, once that is known. A refusal is counted.
  bool admit();

  /// Serves later requests by a new configuration.
  void move_to(std::shared_ptr<request::Frontend> frontend);

  /// Asks the connection to close once that loses nothing.
  void drain();

  /// Closes at once.
  virtual void abort() = 0;

  const net::Peer& peer() const override { return peer_; }
  const std::shared_ptr<request::Frontend>& frontend() const override { return frontend_; }
  upstream::Logins& logins() override { return logins_; }

  /// For whatever finds out who the peer is.
  net::Peer& mutable_peer() { return peer_; }

  request::WorkerServices& services() const { return clients_.services(); }
  overload::Warden& warden() const { return services().warden(); }
  const config::Timeouts& timeouts() const { return frontend_->listener().timeouts; }
  bool draining() const { return draining_; }

  /// Says whether any request or tunnel is in progress. Without one, nothing that the client sends is
  /// progress.
  void set_busy(bool busy) { waiting_since_ = busy ? std::nullopt : std::optional(services().loop().now()); }

  /// The address that answers for the connection. Absent for a trusted proxy, and until the peer is known.
  std::optional<IpAddress> accountable() const;

  void note_refusal(std::string_view limit) const { warden().refusals().note(limit, peer_.ip()); }

  /// Whether another request may begin in the read before which the thread held `tally_before`. A refusal is
  /// counted.
  bool has_room_for_head(size_t tally_before) const;

  /// Logs a breach of protocol that ends the connection.
  void log_violation(std::string_view cause);

  /// Tells a new handshake where the client is, and records what becomes of its hello. `frontend` is the one
  /// whose settings it has.
  void watch(tls::ServerHandshakeBase& handshake, std::shared_ptr<request::Frontend> frontend);

  /// Keeps what a finished handshake settled.
  void establish(tls::Session&& session);

  /// Logs a handshake that has failed, or abandons it first if there is a reason to.
  void fail_handshake(tls::ServerHandshakeBase& handshake, std::optional<tls::Abandoned> why = {});

 protected:
  ClientConnection(Clients& clients, std::shared_ptr<request::Frontend> frontend);

  /// `draining` has become true.
  virtual void on_drain() = 0;

  /// The address under a log's key.
  virtual log::Field describe_peer(const std::string& address) const { return {"peer", address}; }

  /// Counts the connection for the peer's address if fewer than `most` are, and otherwise leaves it where it
  /// is counted now.
  void count_for_address(size_t most);

  /// Its part of `holding`, given when bytes last moved and whether any are on their way.
  overload::Holding holding_since(Instant moved, bool has_bytes_in_flight) const;

  /// Leaves the worker's clients, to be destroyed at the end of the turn.
  void retire();
  bool retired() const { return retired_; }

  /// The one with which the connection began.
  const tls::ServerContext* tls() const { return tls_.get(); }

 private:
  void log_choice(const tls::Hearing& hearing, const tls::Session& session) const;

  Clients& clients_;
  std::shared_ptr<request::Frontend> frontend_;
  std::shared_ptr<const tls::ServerContext> tls_;  // The connection's keys refer to it, even after a reload.
  net::Peer peer_;
  upstream::Logins logins_;
  std::unique_ptr<overload::AddressCounts::Unit> connection_of_address_;  // Only if that is limited.
  Instant began_;
  std::optional<Instant> waiting_since_ = began_;
  bool admitted_ = false;
  bool draining_ = false;
  bool retired_ = false;
};

}  // namespace twostep::ingress
