#pragma once

#include <random>
#include <string>

#include "base/background.h"
#include "compression/encoder.h"
#include "upstream/attempts.h"

namespace twostep::request {

/// What the requests of one worker share, whatever the configuration.
class WorkerServices {
 public:
  WorkerServices(net::Loop& loop, metrics::Registry& registry, overload::Arbiter& arbiter);

  net::Loop& loop() const { return warden_.loop(); }
  metrics::Registry& registry() const { return reporter_.registry; }
  overload::Warden& warden() { return warden_; }
  upstream::Reporter& reporter() { return reporter_; }
  Background& disk() { return disk_; }
  compression::EncoderPool& encoders() { return encoders_; }

  /// For the files of `buffer_request`. It has one thread, so a file's jobs run in order.
  Background& spooler() { return spooler_; }
  metrics::Value& spooled_bytes() const { return spooled_bytes_; }

  /// 128 random bits in hexadecimal. Unique, but not secret.
  std::string next_request_id();

 private:
  overload::Warden warden_;
  upstream::Reporter reporter_;
  Background disk_;
  Background spooler_;
  metrics::Value& spooled_bytes_;
  compression::EncoderPool encoders_;
  std::mt19937_64 random_;
};

}  // namespace twostep::request
