#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/address.h"
#include "metrics/registry.h"
#include "upstream/health.h"
#include "upstream/occupancy.h"
#include "upstream/queue.h"
#include "upstream/settings.h"

namespace twostep::upstream {

/// Workers count it, each in its own registry.
extern const metrics::Family kRequestsInFlight;

/// One address that requests can go to. A host name gives one for each of its addresses.
struct Server {
  const config::Server* configured = nullptr;
  SocketAddress address;
  // Also its identity, across reloads and new answers from DNS.
  std::shared_ptr<Health> health = std::make_shared<Health>();
  std::shared_ptr<Occupancy> occupancy = std::make_shared<Occupancy>();
  std::optional<Instant> name_missing_since;

  /// The name or IP address that the operator wrote; "localhost" for a Unix socket.
  std::string host() const;

  /// Logs any change in its health. `cause` is what last went wrong.
  void report_health(const config::Upstream& upstream, std::string_view cause = {}) const;
};

/// The servers of one upstream as they now stand. Thread-safe.
class ServerSet {
 public:
  /// Servers that `previous` had keep their health, occupancy and addresses, and the queue stays too. Other
  /// names wait for `refresh`.
  ServerSet(std::shared_ptr<const Settings> settings, const ServerSet* previous);

  const std::shared_ptr<const Settings>& settings() const { return settings_; }
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  bool has_names() const;

  /// Whether some name has no address yet.
  bool has_unresolved_names() const;

  /// Resolves the host names; one that fails keeps its last good answer, unless it no longer exists. Blocks.
  void refresh();

  /// Changes whenever `servers` does, and costs no lock.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }
  std::vector<Server> servers() const;
  std::vector<Server> unhealthy_servers() const;

  /// Adds the servers' health and the queue's length to a scrape.
  void report(metrics::Registry& scrape) const;

 private:
  void replace(const config::Server& configured, const std::vector<Endpoint>& endpoints);

  /// Returns whether the name has now been missing for long enough to lose its addresses.
  bool note_missing(const config::Server& configured, Instant now);

  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<Queue> queue_;
  mutable std::mutex mutex_;
  std::vector<Server> servers_;
  std::atomic<uint64_t> version_ = 1;
};

}  // namespace twostep::upstream
