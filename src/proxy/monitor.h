#pragma once

#include <memory>

#include "net/loop.h"
#include "proxy/snapshot.h"

namespace twostep::proxy {

/// Keeps a snapshot's backends current: refreshes host names and runs health checks. One per process.
class Monitor {
 public:
  explicit Monitor(net::Loop& loop);
  ~Monitor();

  /// Watches `snapshot` instead of the last one.
  void watch(std::shared_ptr<const Snapshot> snapshot);
};

}  // namespace twostep::proxy
