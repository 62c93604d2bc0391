#include "request/frontend.h"

namespace twostep::proxy {

Frontend::Frontend(std::shared_ptr<const Snapshot> snapshot, size_t listener,
                   std::shared_ptr<std::vector<Balancer>> balancers, metrics::Registry& registry,
                   tls::ListenerMetrics* tls_metrics)
    : snapshot_(std::move(snapshot)),
      listener_(config().listeners[listener]),
      router_(snapshot_->router(listener)),
      balancers_(std::move(balancers)),
      registry_(registry),
      tls_metrics_(tls_metrics) {}

RequestMetrics& Frontend::request_metrics(std::optional<size_t> upstream) {
  const std::string_view name = upstream ? config().upstreams[*upstream].name : std::string_view();
  return request_metrics_.try_emplace(upstream, registry_, listener_.name, name).first->second;
}

}  // namespace twostep::proxy
