#include "server/process/sockets.h"

#include <algorithm>

#include "base/features.h"

namespace twostep::server {
namespace {

net::ListeningSocket::Shared take(SocketList& available, const config::ListenAddress& wanted) {
  const auto found = std::ranges::find_if(
      available, [&](const auto& socket) { return socket->serves(wanted.address, wanted.both_families); });
  if (found == available.end()) return nullptr;
  auto socket = std::move(*found);
  available.erase(found);
  return socket;
}

/// Leaves in `available` the ports that it has no use for.
Result<net::DatagramPlan> plan_datagrams(const config::Config& config, const SocketList& listeners,
                                         OpenSockets& available) {
  const size_t workers = std::min(config.workers, net::Switchboard::kMostWorkers);
  net::DatagramPlan plan{std::vector<net::DatagramPlan::Port>(listeners.size()), available.switchboard};
  for (size_t i = 0; i < listeners.size(); ++i) {
    if (!kHasHttp3 || !config.listeners[i].http3) continue;
    const auto known = std::ranges::find_if(
        available.ports, [&](const auto& port) { return port->belongs_to(*listeners[i]); });
    const auto port = known != available.ports.end() ? *known : net::DatagramPort::open(*listeners[i]);
    if (!port) return tl::unexpected(port.error());
    if (auto grown = plan.switchboard.grow_to(workers); !grown) return tl::unexpected(grown.error());
    std::erase(available.ports, *port);
    (*port)->grow_to(workers);
    plan.ports[i].port = *port;
    for (const Descriptor& socket : (*port)->sockets()) plan.ports[i].sockets.push_back(socket.get());
  }
  return plan;
}

}  // namespace

Result<Sockets> Sockets::open(const config::Config& config, OpenSockets available) {
  std::vector<config::ListenAddress> addresses;
  addresses.reserve(config.listeners.size() + 1);
  for (const config::Listener& listener : config.listeners) addresses.push_back(listener.address);
  if (config.metrics_address) addresses.push_back(*config.metrics_address);

  // Two passes: only after the first is it known which of the available sockets are on their way out.
  SocketList sockets;
  for (const config::ListenAddress& address : addresses) sockets.push_back(take(available.streams, address));
  for (size_t i = 0; i < sockets.size(); ++i) {
    if (sockets[i]) continue;
    auto opened =
        net::ListeningSocket::open(addresses[i].address, addresses[i].both_families, available.streams);
    if (!opened) return tl::unexpected(opened.error());
    sockets[i] = std::move(*opened);
  }

  Sockets result{.listeners = std::move(sockets)};
  if (config.metrics_address) {
    result.metrics = std::move(result.listeners.back());
    result.listeners.pop_back();
  }
  auto datagrams = plan_datagrams(config, result.listeners, available);
  if (!datagrams) return tl::unexpected(datagrams.error());
  result.datagrams = std::move(*datagrams);
  result.former_ports.assign(available.ports.begin(), available.ports.end());
  return result;
}

OpenSockets Sockets::for_successor() const {
  OpenSockets open{.streams = all(), .switchboard = datagrams.switchboard};
  for (const net::DatagramPlan::Port& planned : datagrams.ports) {
    if (planned.port) open.ports.push_back(planned.port);
  }
  return open;
}

// A second port at one address would join the first in the kernel, behind its sockets.
OpenSockets Sockets::for_reload() const {
  OpenSockets open = for_successor();
  for (const auto& former : former_ports) {
    if (auto port = former.lock()) open.ports.push_back(std::move(port));
  }
  return open;
}

SocketList Sockets::all() const {
  SocketList sockets = listeners;
  if (metrics) sockets.push_back(metrics);
  return sockets;
}

}  // namespace twostep::server
