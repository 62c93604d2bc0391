#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/log.h"
#include "config/config.h"
#include "metrics/registry.h"
#include "request/routing/router.h"
#include "upstream/server_set.h"

namespace twostep::proxy {

/// What `limits` caps across all workers. It changes per connection, never per request.
struct Census {
  std::atomic<size_t> connections = 0;
  std::atomic<size_t> handshakes = 0;
};

/// One configuration, made ready to serve. Shared by all workers.
class Snapshot {
 public:
  /// Builds the routing tables and resolves new host names, so it blocks. Servers that `previous` also had
  /// keep their health and their last good addresses. `access_log` and `previous` may be null.
  Snapshot(std::shared_ptr<const config::Config> config, std::shared_ptr<log::Sink> access_log,
           const Snapshot* previous);

  const config::Config& config() const { return *config_; }
  const Router& router(size_t listener) const { return routers_[listener]; }
  const std::vector<std::shared_ptr<ServerSet>>& upstreams() const { return upstreams_; }
  log::Sink* access_log() const { return access_log_.get(); }
  const std::shared_ptr<Census>& census() const { return census_; }
  http::Limits http_limits() const { return {config_->limits.header_bytes, config_->limits.header_count}; }

  /// Adds the backends' health to a scrape.
  void report(metrics::Registry& scrape) const;

 private:
  std::shared_ptr<const config::Config> config_;
  std::shared_ptr<log::Sink> access_log_;
  std::shared_ptr<Census> census_;
  std::vector<Router> routers_;
  std::vector<std::shared_ptr<ServerSet>> upstreams_;
};

}  // namespace twostep::proxy
