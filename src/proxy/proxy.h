#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/address.h"
#include "base/file.h"
#include "metrics/registry.h"
#include "net/loop.h"
#include "proxy/snapshot.h"

namespace twostep::proxy {

/// All that one worker does with connections. Made, used and destroyed on the loop's thread;
/// destruction closes what is still open.
class Proxy {
 public:
  Proxy(net::Loop& loop, metrics::Registry& registry);
  ~Proxy();

  /// Serves new connections and requests by `snapshot`. Nothing is closed.
  void configure(std::shared_ptr<const Snapshot> snapshot);

  /// Takes a non-blocking socket, accepted on that listener of the current snapshot. It should have
  /// inherited TCP_NODELAY. Past a limit the connection is refused and counted.
  void accept(size_t listener, Descriptor socket, std::optional<Endpoint> peer);

  /// Lets every connection finish what it is doing and close. Calls `on_empty` when none is left.
  void drain(std::function<void()> on_empty);

  size_t connection_count() const;
};

}  // namespace twostep::proxy
