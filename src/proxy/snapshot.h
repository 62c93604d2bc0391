#pragma once

#include <memory>

#include "base/log.h"
#include "config/config.h"
#include "metrics/registry.h"

namespace twostep::proxy {

/// One configuration, made ready to serve. Shared by all workers.
class Snapshot {
 public:
  /// Builds the routing tables and resolves host names, so it blocks. Servers that `previous` also had
  /// keep their health and their last good addresses. `access_log` and `previous` may be null.
  Snapshot(std::shared_ptr<const config::Config> config, std::shared_ptr<log::Sink> access_log,
           const Snapshot* previous);

  const config::Config& config() const;

  /// Adds the backends' health to a scrape.
  void report(metrics::Registry& scrape) const;
};

}  // namespace twostep::proxy
