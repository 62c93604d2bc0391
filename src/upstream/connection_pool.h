#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "base/owned_set.h"
#include "net/peer.h"
#include "net/stream.h"
#include "upstream/carrier.h"
#include "upstream/server_set.h"

namespace twostep::tls {
class SessionCache;
}

namespace twostep::upstream {

class Connection;

/// Whose requests a connection may carry.
enum class Sharing : uint8_t {
  kAnyone,
  kProxyHeader,  // Those of the client connection that its PROXY header named.
  kLogin,        // Those of the client connection that logged it in.
  kSingleUse,    // One. It is logged in for one of a trusted proxy's many users.
};

/// Which pooled connections a request may take.
enum class Reuse : uint8_t {
  kAny,
  kRecent,  // The request cannot be sent twice, so it must not race with the backend's idle timeout.
  kNone,    // One was just found closed.
};

/// On whose behalf, and how, a connection is wanted.
struct Caller {
  const net::Peer* peer = nullptr;   // Null for a health check.
  std::optional<IpAddress> address;  // See `overload::Holding::address`.
  Duration connect_timeout{};
  Sharing sharing = Sharing::kAnyone;
  Reuse reuse = Reuse::kAny;
  bool uploads = false;

  /// The client connection that has the use of the backend connection. Zero means all.
  uint64_t owner() const { return sharing == Sharing::kAnyone ? 0 : peer->id; }
};

/// One worker's requests and tunnels in progress at one server.
class Load {
 public:
  /// Servers that are one name's addresses share their `gauge`.
  explicit Load(metrics::Value& gauge) : gauge_(gauge) {}

  int64_t count() const { return count_; }

  void add(int64_t change) {
    count_ += change;
    gauge_.add(change);
  }

 private:
  metrics::Value& gauge_;
  int64_t count_ = 0;
};

/// One worker's connections to one server.
class ConnectionPool {
 public:
  /// `holders` is null on the control loop, whose connections never give way.
  ConnectionPool(net::Loop& loop, overload::Holders* holders, std::shared_ptr<const Settings> settings,
                 Server server);
  ~ConnectionPool();

  /// A carrier on a pooled connection; null if none is free.
  Carrier* lend(Carrier::Handler& handler, const Caller& caller);

  /// A carrier on a new connection.
  Carrier& open(Carrier::Handler& handler, const Caller& caller, Permit permit);

  /// For a server that is at `max_connections`: closes one of the pool's idle connections, if it has any.
  bool close_one_idle();

  /// The same, from another worker's pool. The connection comes to this one if it can, and otherwise closes.
  void recall_one(const net::Completion<>& done) const { server_.occupancy->recall_one({arrive_, done}); }

  /// Closes the pooled connections that only that client could use.
  void close_connections_of(const net::Peer& client);

  /// Connects `stream`, with the PROXY header and TLS that the upstream asks for. Keep the handshake, if
  /// there is one, until the stream is ready, and the settings for as long as the stream.
  std::unique_ptr<tls::Handshake> dial(net::Stream& stream, const net::Peer* peer);

  const std::shared_ptr<const Settings>& settings() const { return settings_; }
  const Server& server() const { return server_; }

  /// Shared with the pool that replaces this one when the settings change.
  std::shared_ptr<Load> load;

  /// The streams that a new HTTP/2 connection may open before it has heard the server's limit.
  static constexpr size_t kUsualStreamLimit = 100;
  size_t stream_limit = kUsualStreamLimit;

 private:
  friend class Connection;

  Connection* find_pooled(const Caller& caller);
  Connection* find_idlest() const;
  void on_recall(const Recall& recall);
  void adopt(Handover& handover);

  net::Loop& loop_;
  overload::Holders* holders_;
  std::shared_ptr<const Settings> settings_;
  Server server_;
  std::shared_ptr<tls::SessionCache> sessions_;
  net::Pending recalls_;
  net::Pending arrivals_;
  net::Completion<std::shared_ptr<Handover>> arrive_;
  std::shared_ptr<Occupancy::Pool> listing_;
  OwnedSet<Connection> connections_;
  // By owner. The last is used first, so that spare ones time out.
  std::unordered_map<uint64_t, std::vector<Connection*>> available_;
};

}  // namespace twostep::upstream
