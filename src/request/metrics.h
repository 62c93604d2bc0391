#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/time.h"
#include "http/message.h"
#include "metrics/registry.h"
#include "tls/policy/suite.h"

namespace twostep::request {

/// The request series of one listener and upstream on one worker. Only a status's first use takes a lock.
class RequestMetrics {
 public:
  /// `upstream` is empty for requests that had none.
  RequestMetrics(metrics::Registry& registry, std::string_view listener, std::string_view upstream);

  void count(http::Version version, uint16_t status, Duration duration);

 private:
  struct Counter {
    http::Version version;
    uint16_t status;
    metrics::Value* value;
  };

  metrics::Registry& registry_;
  std::string listener_;
  std::string upstream_;
  metrics::Histogram& seconds_;
  std::vector<Counter> counters_;
};

/// How long whole responses took on one listener and worker. Only a cipher's first use takes a lock.
class ResponseTimes {
 public:
  /// `listener` must outlive it.
  ResponseTimes(metrics::Registry& registry, std::string_view listener)
      : registry_(registry), listener_(listener) {}

  void observe(tls::Bulk cipher, Duration duration);

 private:
  metrics::Registry& registry_;
  std::string_view listener_;
  std::array<metrics::Histogram*, tls::kBulkCount> seconds_{};
};

}  // namespace twostep::request
