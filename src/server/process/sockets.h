#pragma once

#include <vector>

#include "config/config.h"
#include "net/datagram_plan.h"
#include "net/listener.h"

namespace twostep::server {

using SocketList = std::vector<net::ListeningSocket::Shared>;

/// Sockets that are open already, from an earlier configuration or process.
struct OpenSockets {
  SocketList streams;
  std::vector<net::DatagramPort::Shared> ports;
  net::Switchboard switchboard;
};

/// The sockets that one configuration listens on.
struct Sockets {
  SocketList listeners;                  // In the order of `Config::listeners`.
  net::ListeningSocket::Shared metrics;  // Null without a metrics address.
  net::DatagramPlan datagrams;

  /// Ports that earlier configurations had, on which connections may still be draining.
  std::vector<std::weak_ptr<net::DatagramPort>> former_ports;

  /// Takes what it can from `available`, so that no queued client is lost, and binds the rest.
  static Result<Sockets> open(const config::Config& config, OpenSockets available);

  /// All but the datagram sockets.
  SocketList all() const;

  OpenSockets for_successor() const;
  OpenSockets for_reload() const;
};

}  // namespace twostep::server
