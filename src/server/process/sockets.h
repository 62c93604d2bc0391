#pragma once

#include <vector>

#include "config/config.h"
#include "net/listener.h"

namespace twostep::server {

using SocketList = std::vector<net::ListeningSocket::Shared>;

/// The sockets that one configuration listens on.
struct Sockets {
  SocketList listeners;                  // In the order of `Config::listeners`.
  net::ListeningSocket::Shared metrics;  // Null without a metrics address.

  /// Takes what it can from `available`, so that no queued client is lost, and binds the rest.
  static Result<Sockets> open(const config::Config& config, SocketList available);

  SocketList all() const;
};

}  // namespace twostep::server
