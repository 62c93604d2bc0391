#pragma once

#include <memory>
#include <span>

#include "base/background.h"
#include "base/host_map.h"
#include "net/loop.h"
#include "net/timer.h"
#include "upstream/server_set.h"

namespace twostep::upstream {

/// Keeps servers current: refreshes host names, runs health checks and probes failed servers that have none.
/// One per process.
class Monitor {
 public:
  explicit Monitor(net::Loop& loop);
  ~Monitor();

  /// Watches these instead of the last ones. Look-ups and checks that are under way or due go on.
  void watch(std::span<const std::shared_ptr<ServerSet>> upstreams);

 private:
  class Watch;

  void update_probes();

  net::Loop& loop_;
  Background resolvers_;
  StringMap<std::unique_ptr<Watch>> watches_;  // By the upstream's name.
  net::Timer probe_timer_;
};

}  // namespace twostep::upstream
