#pragma once

#include <algorithm>

#include "base/time.h"

namespace twostep {

/// A token bucket, for things that cost a peer nothing to ask for and us something to do.
class TokenBucket {
 public:
  constexpr TokenBucket(double burst, double per_second)
      : burst_(burst), per_second_(per_second), left_(burst) {}

  void refill(Instant now) {
    earn(to_seconds(now - refilled_) * per_second_);
    refilled_ = now;
  }

  void earn(double amount) { left_ = std::min(burst_, left_ + amount); }
  void spend() { left_ -= 1; }

  /// Spends a token only if there is one by `now`, and says whether there was.
  bool take(Instant now) {
    refill(now);
    if (left_ < 1) return false;
    spend();
    return true;
  }

  bool overdrawn() const { return left_ < 0; }

 private:
  double burst_;
  double per_second_;
  double left_;
  Instant refilled_{};
};

}  // namespace twostep
