#include "server/process/sockets.h"

#include <algorithm>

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

}  // namespace

Result<Sockets> Sockets::open(const config::Config& config, SocketList available) {
  std::vector<config::ListenAddress> addresses;
  addresses.reserve(config.listeners.size() + 1);
  for (const config::Listener& listener : config.listeners) addresses.push_back(listener.address);
  if (config.metrics_address) addresses.push_back(*config.metrics_address);

  // Two passes: only after the first is it known which of the available sockets are on their way out.
  SocketList sockets;
  for (const config::ListenAddress& address : addresses) sockets.push_back(take(available, address));
  for (size_t i = 0; i < sockets.size(); ++i) {
    if (sockets[i]) continue;
    auto opened = net::ListeningSocket::open(addresses[i].address, addresses[i].both_families, available);
    if (!opened) return tl::unexpected(opened.error());
    sockets[i] = std::move(*opened);
  }

  Sockets result{.listeners = std::move(sockets)};
  if (config.metrics_address) {
    result.metrics = std::move(result.listeners.back());
    result.listeners.pop_back();
  }
  return result;
}

SocketList Sockets::all() const {
  SocketList sockets = listeners;
  if (metrics) sockets.push_back(metrics);
  return sockets;
}

}  // namespace twostep::server
