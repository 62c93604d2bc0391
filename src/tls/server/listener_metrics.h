#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "metrics/registry.h"
#include "tls/server/failure.h"
#include "tls/server/session.h"

namespace twostep::tls {

class TrafficMetrics;

/// The handshake and traffic series of one listener on one worker.
class ListenerMetrics {
 public:
  ListenerMetrics(metrics::Registry& registry, std::string_view listener);
  ~ListenerMetrics();

  void count_ech(EchOutcome outcome);
  void count_choice(const Choice& choice);
  void count_success(const Session& session, Duration elapsed);
  void count_failure(Failure failure);

  TrafficMetrics& traffic() { return *traffic_; }

 private:
  metrics::Registry& registry_;
  std::string listener_;
  std::unique_ptr<TrafficMetrics> traffic_;
  metrics::Value* failures_[kFailureCount] = {};
  metrics::Value* ech_hellos_[kCountedEchOutcomes] = {};  // Null until a hello meets ECH keys.

  // Each of these is looked up when first counted, since few of the combinations ever occur.
  metrics::Value* choices_[kBulkCount][kFamilyCount][kReasonCount] = {};
  metrics::Value* handshakes_[kSuiteCount][2] = {};
  std::map<std::optional<KeyExchange>, metrics::Value*> key_exchanges_;
  metrics::Histogram* durations_[kBulkCount] = {};
};

}  // namespace twostep::tls
