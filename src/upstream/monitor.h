#pragma once

#include <memory>
#include <vector>

#include "base/background.h"
#include "net/loop.h"
#include "net/timer.h"
#include "runtime/snapshot.h"

namespace twostep::proxy {

/// Keeps a snapshot's backends current: refreshes host names, runs health checks and probes failed servers
/// that have none. One per process.
class Monitor {
 public:
  explicit Monitor(net::Loop& loop);
  ~Monitor();

  /// Watches `snapshot` instead of the last one.
  void watch(const std::shared_ptr<const Snapshot>& snapshot);

 private:
  class Watch;

  void update_probes();

  net::Loop& loop_;
  Background resolvers_;
  std::vector<std::shared_ptr<Watch>> watches_;
  net::Timer probe_timer_;
};

}  // namespace twostep::proxy
