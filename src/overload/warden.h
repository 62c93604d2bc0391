#pragma once

#include <array>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "metrics/registry.h"
#include "net/pending.h"
#include "overload/arbiter.h"
#include "overload/eviction.h"
#include "overload/holder.h"
#include "overload/memory_meter.h"
#include "overload/refusals.h"

namespace twostep::overload {

/// What one worker has of a resource that is short.
struct Survey {
  std::vector<Claim> claims;
  double held = 0;     // In all, with whatever no holder answers for.
  double awaited = 0;  // The part of that which is only asked for.
  Duration effort{};
};

/// One worker's part in keeping the limits: it knows the worker's holders, and acts for the `Arbiter`.
class Warden {
 public:
  Warden(net::Loop& loop, metrics::Registry& registry, Arbiter& arbiter);

  net::Loop& loop() const { return loop_; }
  Arbiter& arbiter() const { return arbiter_; }
  Holders& holders() { return holders_; }
  Refusals& refusals() { return refusals_; }

  /// Whether to refuse new work at once, which is then counted: a round is already due, and the last one
  /// found this address heavy. It keeps a flood from filling the overdraft.
  bool turns_away(Resource counted, const std::optional<IpAddress>& address) {
    const Quota& quota = arbiter_.quota(counted);
    return quota.get() > quota.limit() + 1 && address && refuse_if_heavy(counted, *address);
  }

  /// Calls back after a round in which the caller's holder was weighed, unless that had to give way.
  net::Pending await_round(const Shortage& shortage, std::function<void()> callback);

  // The steps of a round.

  Survey survey(const Shortage& shortage);
  void evict(const Shortage& shortage, std::span<const size_t> victims, const std::vector<IpAddress>& heavy);
  void end_round();

 private:
  struct HeavyAddresses {
    std::vector<IpAddress> subscribers;
    Instant until;
  };

  bool refuse_if_heavy(Resource counted, const IpAddress& address);

  net::Loop& loop_;
  Arbiter& arbiter_;
  Holders holders_;
  Refusals refusals_;
  MemoryMeter meter_;
  std::array<HeavyAddresses, kCountedResources.size()> heavy_;
  std::vector<std::pair<Shortage, net::Completion<>>> waiting_;
  std::vector<net::Completion<>> weighed_;
};

}  // namespace twostep::overload
