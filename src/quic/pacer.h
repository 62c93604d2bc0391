#pragma once

#include <algorithm>

#include "base/time.h"

namespace twostep::quic {

/// Spreads a congestion window over its round trip (RFC 9002 §7.7). ngtcp2's own pacer wants a timer for
/// every burst, far finer than the event loop's.
class Pacer {
 public:
  /// The initial window may always go at once, and so may what accrues between two ticks of a timer.
  static constexpr double kLeastBurst = 14'720;
  static constexpr Duration kBurstTime = std::chrono::milliseconds(2);

  void refill(Instant now, size_t window, Duration round_trip, bool in_slow_start) {
    // As in Linux's TCP, the margin lets the window grow.
    const double gain = in_slow_start ? 2 : 1.25;
    bytes_per_second_ = gain * static_cast<double>(window) / std::max(to_seconds(round_trip), 1e-6);
    const double burst = std::max(kLeastBurst, bytes_per_second_ * to_seconds(kBurstTime));
    budget_ = std::min(burst, budget_ + bytes_per_second_ * to_seconds(now - refilled_));
    refilled_ = now;
  }

  bool may_send() const { return budget_ > 0; }
  void spend(size_t bytes) { budget_ -= static_cast<double>(bytes); }

  /// Whether `room` in a busy congestion `window` is better left to grow into a larger batch, as Linux's TCP
  /// does. That takes a third of the window at most, and a millisecond.
  bool should_gather(size_t room, size_t window, size_t batch) const {
    return room < std::min(batch, window / 3) && static_cast<double>(room) < bytes_per_second_ / 1000;
  }

  /// While `may_send` is false: when it will be true again.
  Instant next_time() const {
    return refilled_ +
           std::chrono::ceil<Duration>(std::chrono::duration<double>((1 - budget_) / bytes_per_second_));
  }

 private:
  double budget_ = kLeastBurst;
  double bytes_per_second_ = 1;
  Instant refilled_{};
};

}  // namespace twostep::quic
