#pragma once

#include <optional>
#include <span>
#include <vector>

#include "overload/holder.h"

namespace twostep::overload {

/// What one holder has of the resource that is short.
struct Claim {
  std::optional<IpAddress> address;  // Without one, it is weighed by itself.
  Use use = Use::kWorking;
  double amount = 0;
  Instant began;
  Duration quiet{};
  const void* upstream = nullptr;  // Set if upstreams compete for the resource too.
};

struct Need {
  double excess = 0;     // This much must be freed.
  double headroom = 0;   // And this much more while it is idle or stalled, so that the next round is far off.
  double allowance = 0;  // What an address may keep moving without gaining weight.
  double light = 0;      // An address that weighs no more than this does not stand out.
  bool spares_only = false;  // No client is to blame.
};

struct Eviction {
  std::vector<size_t> victims;   // Indices of claims, in the order chosen.
  std::vector<IpAddress> heavy;  // Sorted. The subscribers that gave way and held more than the allowance.
};

/// Work that has not moved for this long is stalled.
inline constexpr Duration kStalledAfter = std::chrono::seconds(1);

/// Chooses who gives way. Spare connections go first. Then, again and again, the heaviest delegation's
/// heaviest subscriber loses what is idle, else what has stalled longest, else its newest work. Once no
/// address stands out, idle connections go, and then whatever has been quiet for longest.
Eviction choose_victims(std::span<const Claim> claims, const Need& need);

}  // namespace twostep::overload
