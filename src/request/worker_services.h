#pragma once

#include <random>
#include <string>

#include "base/background.h"
#include "upstream/attempts.h"

namespace twostep::request {

/// What the requests of one worker share, whatever the configuration.
class WorkerServices {
 public:
  WorkerServices(net::Loop& loop, metrics::Registry& registry);

  net::Loop& loop() const { return reporter_.loop; }
  metrics::Registry& registry() const { return reporter_.registry; }
  upstream::Reporter& reporter() { return reporter_; }
  Background& disk() { return disk_; }

  /// 128 random bits in hexadecimal. Unique, but not secret.
  std::string next_request_id();

  /// Counts a refusal for exceeding that limit.
  void count_refusal(std::string_view limit) const;

 private:
  upstream::Reporter reporter_;
  Background disk_;
  std::mt19937_64 random_;
};

}  // namespace twostep::request
