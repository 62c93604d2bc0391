#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "census/census.h"
#include "request/dispatcher.h"
#include "request/metrics.h"
#include "request/worker_services.h"
#include "upstream/balancer.h"

namespace twostep::tls {
class ListenerMetrics;
}

namespace twostep::request {

/// One listener of one configuration, as one worker serves it.
class Frontend {
 public:
  using Balancers = std::vector<std::shared_ptr<upstream::Balancer>>;  // One for each upstream.

  /// `access_log` may be null, and `tls_metrics` is in redirect mode. `http3_port` is where clients reach
  /// the listener over HTTP/3, if they can.
  Frontend(WorkerServices& services, std::shared_ptr<const Dispatcher> dispatcher,
           std::shared_ptr<Balancers> balancers, std::shared_ptr<log::Sink> access_log,
           tls::ListenerMetrics* tls_metrics, std::optional<uint16_t> http3_port = {},
           census::Recorder recorder = {});

  WorkerServices& services() const { return services_; }
  const Dispatcher& dispatcher() const { return *dispatcher_; }
  const config::Config& config() const { return dispatcher_->config(); }
  const config::Listener& listener() const { return dispatcher_->listener(); }
  upstream::Balancer& balancer(size_t upstream) const { return *(*balancers_)[upstream]; }
  log::Sink* access_log() const { return access_log_.get(); }
  tls::ListenerMetrics& tls_metrics() const { return *tls_metrics_; }

  /// Both are null unless there is a metrics address and the listener speaks TLS.
  census::Table* census() const { return recorder_.table.get(); }
  const std::shared_ptr<const census::Rulebook>& rulebook() const { return recorder_.rulebook; }

  /// The value of Alt-Svc, or nothing.
  std::string_view alternative_service() const { return alternative_service_; }

  RequestMetrics& request_metrics(std::optional<size_t> upstream);
  ResponseTimes& response_times() { return response_times_; }

 private:
  WorkerServices& services_;
  std::shared_ptr<const Dispatcher> dispatcher_;
  std::shared_ptr<Balancers> balancers_;
  std::shared_ptr<log::Sink> access_log_;
  tls::ListenerMetrics* tls_metrics_;
  census::Recorder recorder_;
  std::string alternative_service_;
  std::unordered_map<std::optional<size_t>, RequestMetrics> request_metrics_;
  ResponseTimes response_times_;
};

}  // namespace twostep::request
