#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "request/metrics.h"
#include "runtime/snapshot.h"
#include "upstream/balancer.h"

namespace twostep::tls {
class ListenerMetrics;
}

namespace twostep::proxy {

/// One listener of one configuration, as one worker serves it. A request keeps the site that it began on.
class Frontend {
 public:
  /// `balancers` has one for each upstream, and is shared by the worker's sites.
  Frontend(std::shared_ptr<const Snapshot> snapshot, size_t listener,
           std::shared_ptr<std::vector<Balancer>> balancers, metrics::Registry& registry,
           tls::ListenerMetrics* tls_metrics);

  const Snapshot& snapshot() const { return *snapshot_; }
  const config::Config& config() const { return snapshot_->config(); }
  const config::Listener& listener() const { return listener_; }
  const Router& router() const { return router_; }
  Balancer& balancer(size_t upstream) const { return (*balancers_)[upstream]; }
  tls::ListenerMetrics& tls_metrics() const { return *tls_metrics_; }

  RequestMetrics& request_metrics(std::optional<size_t> upstream);

 private:
  std::shared_ptr<const Snapshot> snapshot_;
  const config::Listener& listener_;
  const Router& router_;
  std::shared_ptr<std::vector<Balancer>> balancers_;
  metrics::Registry& registry_;
  tls::ListenerMetrics* tls_metrics_;  // Null in redirect mode.
  std::unordered_map<std::optional<size_t>, RequestMetrics> request_metrics_;
};

}  // namespace twostep::proxy
