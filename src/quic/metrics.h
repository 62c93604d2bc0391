#pragma once

#include <array>

#include "tls/record/traffic_metrics.h"

namespace twostep::quic {

/// An answer to a datagram that belongs to no connection.
enum class ReplyKind : uint8_t { kRetry, kVersionNegotiation, kReset, kRefusal };

/// QUIC's own series for one listener on one worker.
class Metrics {
 public:
  struct OfCipher {
    OfCipher(metrics::Registry& registry, std::string_view listener, crypto::Cipher cipher);

    metrics::Value& handshakes;
    metrics::Value& packets_in;
    metrics::Value& packets_out;
  };

  Metrics(metrics::Registry& registry, std::string_view listener);

  OfCipher& of(crypto::Cipher cipher) { return ciphers_[static_cast<size_t>(cipher)]; }
  void count(ReplyKind kind) { replies_[static_cast<size_t>(kind)]->add(); }
  void count_key_update() { key_updates_.add(); }

 private:
  std::array<OfCipher, 3> ciphers_;
  std::array<metrics::Value*, 4> replies_{};
  metrics::Value& key_updates_;
};

}  // namespace twostep::quic
