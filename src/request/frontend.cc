#include "request/frontend.h"

namespace twostep::request {

Frontend::Frontend(WorkerServices& services, std::shared_ptr<const Dispatcher> dispatcher,
                   std::shared_ptr<Balancers> balancers, std::shared_ptr<log::Sink> access_log,
                   tls::ListenerMetrics* tls_metrics, std::optional<uint16_t> http3_port,
                   census::Recorder recorder)
    : services_(services),
      dispatcher_(std::move(dispatcher)),
      balancers_(std::move(balancers)),
      access_log_(std::move(access_log)),
      tls_metrics_(tls_metrics),
      recorder_(std::move(recorder)),
      alternative_service_(http3_port ? fmt::format(R"(h3=":{}"; ma=86400)", *http3_port) : ""),
      response_times_(services.registry(), listener().name) {}

RequestMetrics& Frontend::request_metrics(std::optional<size_t> upstream) {
  const std::string_view name = upstream ? config().upstreams[*upstream].name : std::string_view();
  return request_metrics_.try_emplace(upstream, services_.registry(), listener().name, name).first->second;
}

}  // namespace twostep::request
