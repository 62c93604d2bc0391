#include "request/metrics.h"

#include <fmt/core.h>

namespace twostep::request {
namespace {

constexpr auto kMicrosecondBounds =
    std::to_array<int64_t>({500, 1'000, 2'500, 5'000, 10'000, 25'000, 50'000, 100'000, 250'000, 500'000,
                            1'000'000, 2'500'000, 10'000'000, 60'000'000});

constexpr metrics::Family kRequests{"twostep_requests_total",
                                    "Requests by status; 499 means that the client left before any."};
constexpr metrics::Family kRequestSeconds{"twostep_request_seconds",
                                          "Time from a request's head to the head of its response.",
                                          metrics::Type::kHistogram, 1e-6, kMicrosecondBounds};
constexpr metrics::Family kResponseSeconds{"twostep_response_seconds",
                                           "Time from a request's head to the end of its response.",
                                           metrics::Type::kHistogram, 1e-6, kMicrosecondBounds};

int64_t in_microseconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::microseconds>(duration).count();
}

}  // namespace

RequestMetrics::RequestMetrics(metrics::Registry& registry, std::string_view listener,
                               std::string_view upstream)
    : registry_(registry),
      listener_(listener),
      upstream_(upstream),
      seconds_(registry.histogram(kRequestSeconds, {{"listener", listener}, {"upstream", upstream}})) {}

void RequestMetrics::count(http::Version version, uint16_t status, Duration duration) {
  seconds_.observe(in_microseconds(duration));
  for (const Counter& counter : counters_) {
    if (counter.version == version && counter.status == status) return counter.value->add();
  }
  metrics::Value& value =
      registry_.value(kRequests, {{"listener", listener_},
                                  {"upstream", upstream_},
                                  {"protocol", fmt::format("http{}", http::number(version).front())},
                                  {"code", std::to_string(status)}});
  counters_.push_back({version, status, &value});
  value.add();
}

void ResponseTimes::observe(tls::Bulk cipher, Duration duration) {
  metrics::Histogram*& seconds = seconds_[static_cast<size_t>(cipher)];
  if (seconds == nullptr)
    seconds = &registry_.histogram(kResponseSeconds, {{"listener", listener_}, {"cipher", name(cipher)}});
  seconds->observe(in_microseconds(duration));
}

}  // namespace twostep::request
