#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/file.h"
#include "metrics/registry.h"
#include "net/loop.h"
#include "runtime/snapshot.h"

namespace twostep::tls {
class ListenerMetrics;
}

namespace twostep::proxy {

class Frontend;
class WorkerServices;

/// All that one worker does with connections. Made, used and destroyed on the loop's thread;
/// destruction resets what is still open.
class Proxy {
 public:
  Proxy(net::Loop& loop, metrics::Registry& registry);
  ~Proxy();

  /// Serves new connections and requests by `snapshot`. The connections of a listener that it lacks are
  /// drained; no other is closed.
  void configure(const std::shared_ptr<const Snapshot>& snapshot);

  /// Takes a non-blocking socket, accepted on that listener of the current snapshot. It should have
  /// inherited TCP_NODELAY. Past a limit the connection is refused and counted.
  void accept(size_t listener, Descriptor socket, std::optional<Endpoint> peer);

  /// Lets every connection finish what it is doing and close. Calls `on_empty` when none is left.
  void drain(std::function<void()> on_empty);

  size_t connection_count() const;

 private:
  tls::ListenerMetrics* tls_metrics_for(const config::Listener& listener);
  std::shared_ptr<Frontend> successor_of(const Frontend& frontend) const;

  // By listener name. Never removed, because connections outlive configurations.
  std::map<std::string, std::unique_ptr<tls::ListenerMetrics>> tls_metrics_;
  std::unique_ptr<WorkerServices> worker_;
  std::vector<std::shared_ptr<Frontend>> frontends_;
  bool draining_ = false;
};

}  // namespace twostep::proxy
