#pragma once

#include <algorithm>
#include <optional>

#include "base/time.h"

namespace twostep::quic {

/// Notices that a path has stopped carrying the datagram size that was found for it (RFC 8899 §4.3). ngtcp2
/// would go on sending that size, even after a NAT has moved the client to another path.
class BlackHoleDetector {
 public:
  static constexpr Duration kLeastPatience = std::chrono::seconds(1);

  /// An outage looks the same, so the verdict is not final (§5.1.1).
  static constexpr Duration kRetryAfter = std::chrono::minutes(10);

  void note_large_datagram(Instant now) { unanswered_since_ = unanswered_since_.value_or(now); }
  void note_delivery() { unanswered_since_.reset(); }

  /// Whether to send only what every path carries.
  bool suspects_hole(Instant now, Duration probe_timeout) {
    if (unanswered_since_ && now - *unanswered_since_ > std::max(kLeastPatience, 4 * probe_timeout)) {
      unanswered_since_.reset();
      suspected_until_ = now + kRetryAfter;
    }
    return now < suspected_until_;
  }

 private:
  std::optional<Instant> unanswered_since_;
  Instant suspected_until_{};
};

}  // namespace twostep::quic
