#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "base/time.h"
#include "crypto/aead.h"
#include "metrics/registry.h"
#include "tls/policy/suite.h"
#include "tls/record/content.h"
#include "tls/record/options.h"

namespace twostep::tls {

enum class Direction : uint8_t { kIn, kOut };

/// The traffic series of one cipher.
class CipherTraffic {
 public:
  /// The bytes that are sent are also added to `savings`, if there is one.
  CipherTraffic(metrics::Registry& registry, std::string_view listener, std::string_view cipher,
                metrics::Value* savings = nullptr);

  metrics::Value& connections;
  metrics::Value& spent_keys;
  metrics::Value& failures;

 private:
  friend class RecordTimer;

  struct Flow {
    Flow(metrics::Registry& registry, metrics::Labels labels);

    metrics::Value& bytes;
    metrics::Value& records;
    metrics::Value& nanoseconds;
  };

  std::array<Flow, 2> flows_;  // By `Direction`.
  metrics::Histogram& sent_sizes_;
  metrics::Value* savings_;
};

/// Counts records of application data, and for a sample of them the time from construction to `count`.
class RecordTimer {
 public:
  /// For `records` that are sealed or opened together. Does nothing if `traffic` is null.
  RecordTimer(CipherTraffic* traffic, Direction direction, size_t records = 1);

  /// Call it with their contents once the work is done.
  void count(std::span<const Content> run) const;
  void count(const Content& content) const { count({&content, 1}); }

 private:
  CipherTraffic* traffic_;
  Direction direction_;
  std::optional<Instant> start_;
};

/// The per-cipher traffic series of one listener on one worker.
class TrafficMetrics {
 public:
  TrafficMetrics(metrics::Registry& registry, std::string_view listener);

  /// The series of `cipher` for a client with that leaning; no cipher means AES-CBC.
  CipherTraffic& of(std::optional<crypto::Cipher> cipher, Family leaning) {
    if (cipher == crypto::Cipher::kChaCha20Poly1305 && leaning == Family::kChaCha) return wanted_chacha_;
    return cipher ? ciphers_[static_cast<size_t>(*cipher)] : ciphers_.back();
  }

  void count_connection(Engine engine) { engines_[static_cast<size_t>(engine)]->add(); }

 private:
  std::array<CipherTraffic, 4> ciphers_;
  CipherTraffic wanted_chacha_;  // ChaCha20's series again, for the clients whose time it saves.
  std::array<metrics::Value*, 2> engines_;
};

}  // namespace twostep::tls
