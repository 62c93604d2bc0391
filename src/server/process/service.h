#pragma once

#include <functional>

#include "runtime/snapshot.h"
#include "server/certificates/upkeep.h"
#include "server/process/sockets.h"
#include "server/process/worker_pool.h"
#include "server/status/status_site.h"
#include "upstream/monitor.h"

namespace twostep::server {

/// All that serves one configuration at a time: workers, backend checks, certificate upkeep and the
/// metrics address. It lives on the control loop, where its callbacks run.
class Service {
 public:
  explicit Service(net::Loop& loop);

  /// Must come before `switch_to`. Workers that no configuration comes to use stay idle.
  Result<> start_workers_for(const config::Config& next) { return workers_.grow_to(next.workers); }

  /// Cannot fail, so a configuration is taken whole or not at all. `done` is called once every new
  /// connection gets it.
  void switch_to(std::shared_ptr<const runtime::Snapshot> snapshot, Sockets sockets,
                 std::function<void()> done);

  void reopen_logs();
  void fail_readiness() { status_.fail_readiness(); }

  /// Closes the listeners and lets connections finish. The metrics address stays up meanwhile.
  void stop(std::function<void()> on_empty);

  /// Leaves every socket to a successor and lets connections finish.
  void hand_over(std::function<void()> on_empty);

  /// After `hand_over`: asks connections to finish now, as `stop` does.
  void end_patience() { workers_.end_patience(); }

  const std::shared_ptr<const runtime::Snapshot>& snapshot() const { return snapshot_; }
  const config::Config& config() const { return *snapshot_->config; }
  const Sockets& sockets() const { return sockets_; }

  /// For series that the control loop writes.
  metrics::Registry& registry() { return registry_; }

 private:
  void log_changes(const config::Config& next, const Sockets& next_sockets) const;
  metrics::Scrape scrape_workers() const;
  metrics::Scrape scrape_everything() const;

  std::shared_ptr<const runtime::Snapshot> snapshot_;
  Sockets sockets_;
  uint64_t dropped_by_closed_access_logs_ = 0;
  metrics::Registry registry_;
  WorkerPool workers_;
  upstream::Monitor monitor_;
  CertificateUpkeep certificates_;
  StatusSite status_;
};

}  // namespace twostep::server
