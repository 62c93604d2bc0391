#pragma once

#include <memory>
#include <vector>

#include "base/owned_set.h"
#include "net/stream.h"
#include "proxy/carrier.h"
#include "proxy/origin.h"
#include "proxy/server_set.h"

namespace twostep::tls {
class SessionCache;
}

namespace twostep::proxy {

class BackendConnection;

/// On whose behalf, and how, a connection is wanted.
struct Caller {
  const Origin* origin = nullptr;  // Null for a health check.
  Duration connect_timeout{};
  bool fresh = false;  // Not a pooled connection: one was just found closed.
};

/// One worker's connections to one server.
class Backend {
 public:
  Backend(net::Loop& loop, std::shared_ptr<const config::Upstream> upstream, Server server,
          http::Limits limits);
  ~Backend();

  /// A carrier on a pooled connection if one is free, and otherwise on a new one.
  Carrier& open(Carrier::Listener& listener, const Caller& caller);

  /// Connects `stream`, with the PROXY header and TLS that the upstream asks for. Keep the handshake, if
  /// there is one, until the stream is ready, and the upstream for as long as the stream.
  std::unique_ptr<tls::Handshake> dial(net::Stream& stream, const Origin* origin);

  const std::shared_ptr<const config::Upstream>& upstream() const { return upstream_; }
  const Server& server() const { return server_; }

  /// The pool's reckoning: requests and tunnels in progress, and the claim on the next tie.
  uint32_t load = 0;
  int64_t credit = 0;

  /// The streams that a new HTTP/2 connection may open before it has heard the server's limit.
  static constexpr size_t kUsualStreamLimit = 100;
  size_t stream_limit = kUsualStreamLimit;

 private:
  friend class BackendConnection;

  /// A connection that began with one client's PROXY header is that client's alone. Zero means anyone's.
  uint64_t owner_for(const Origin* origin) const;

  net::Loop& loop_;
  std::shared_ptr<const config::Upstream> upstream_;
  Server server_;
  http::Limits limits_;
  std::shared_ptr<tls::SessionCache> sessions_;
  OwnedSet<BackendConnection> connections_;
  std::vector<BackendConnection*> available_;  // The last is used first, so that spare ones time out.
};

}  // namespace twostep::proxy
