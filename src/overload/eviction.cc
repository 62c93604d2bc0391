#include "overload/eviction.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "overload/resource.h"

namespace twostep::overload {
namespace {

// While another upstream holds this many times as much, one is spared: its claims go last, and count as
// moving.
constexpr double kOverbearing = 4;

/// In the order in which one subscriber's claims go.
enum class Rank : uint8_t { kIdle, kStalled, kMoving, kSpared };

struct Entry {
  std::optional<IpAddress> subscriber;
  Rank rank;
  Duration precedence;  // Within a rank, the greatest goes first.
  size_t claim;
  bool taken = false;
};

/// What a subscriber or a delegation holds. A claim passes from one part to the other as it stays quiet.
struct Load {
  double still = 0;
  double moving = 0;
};

/// Its entries are `next` up to `end`.
struct Subscriber {
  Load load;
  size_t next = 0;
  size_t end = 0;
};

/// Its subscribers are a heap in `begin` up to `end`.
struct Delegation {
  Load load;
  size_t begin = 0;
  size_t end = 0;
};

class Chooser {
 public:
  Chooser(std::span<const Claim> claims, const Need& need) : claims_(claims), need_(need) {}

  Eviction choose() && {
    take_spares();
    if (freed_ >= need_.excess || need_.spares_only) return std::move(eviction_);
    list_entries();
    group_entries();
    while (has_heavy_delegation() && wants(next_of(delegations_.front()))) take_from_heaviest();
    if (!has_heavy_delegation()) take_quietest();
    std::ranges::sort(eviction_.heavy);
    eviction_.heavy.erase(std::ranges::unique(eviction_.heavy).begin(), eviction_.heavy.end());
    return std::move(eviction_);
  }

 private:
  void take(size_t claim) {
    eviction_.victims.push_back(claim);
    freed_ += claims_[claim].amount;
  }

  void take_spares() {
    for (size_t i = 0; i < claims_.size() && freed_ < need_.excess + need_.headroom; ++i) {
      if (claims_[i].use == Use::kSpare) take(i);
    }
  }

  void list_entries() {
    std::map<const void*, double> by_upstream;
    double most = 0;
    for (const Claim& claim : claims_) {
      if (claim.upstream != nullptr) most = std::max(most, by_upstream[claim.upstream] += claim.amount);
    }
    for (size_t i = 0; i < claims_.size(); ++i) {
      const Claim& claim = claims_[i];
      if (claim.use == Use::kSpare) continue;
      const bool spared = claim.upstream != nullptr && kOverbearing * by_upstream[claim.upstream] <= most;
      const Rank rank = spared ? Rank::kSpared : rank_of(claim);
      entries_.push_back({claim.address ? std::optional(subscriber_of(*claim.address)) : std::nullopt, rank,
                          rank < Rank::kMoving ? claim.quiet : claim.began.time_since_epoch(), i});
    }
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) {
      return std::tie(a.subscriber, a.rank, b.precedence) < std::tie(b.subscriber, b.rank, a.precedence);
    });
  }

  static Rank rank_of(const Claim& claim) {
    if (claim.use == Use::kIdle) return Rank::kIdle;
    return claim.quiet >= kStalledAfter ? Rank::kStalled : Rank::kMoving;
  }

  void add(Load& load, const Entry& entry, double sign) const {
    const Claim& claim = claims_[entry.claim];
    const double stillness =
        entry.rank == Rank::kSpared ? 0 : std::min(to_seconds(claim.quiet) / to_seconds(kStalledAfter), 1.0);
    load.still += sign * claim.amount * stillness;
    load.moving += sign * claim.amount * (1 - stillness);
  }

  double weight(const Load& load) const { return load.still + std::max(load.moving - need_.allowance, 0.0); }

  const Entry& next_of(const Subscriber& subscriber) const { return entries_[subscriber.next]; }
  const Entry& next_of(const Delegation& delegation) const { return next_of(subscribers_[delegation.begin]); }

  auto lighter() const {
    return [this](const auto& a, const auto& b) {
      return std::pair(weight(a.load), claims_[next_of(a).claim].quiet) <
             std::pair(weight(b.load), claims_[next_of(b).claim].quiet);
    };
  }

  std::span<Subscriber> heap_of(const Delegation& delegation) {
    return std::span(subscribers_).subspan(delegation.begin, delegation.end - delegation.begin);
  }

  void group_entries() {
    std::optional<IpAddress> last;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const auto& address = entries_[i].subscriber;
      if (!address || !last || delegation_of(*address) != delegation_of(*last)) {
        delegations_.push_back({.begin = subscribers_.size()});
      }
      if (!address || address != last) subscribers_.push_back({.next = i});
      last = address;
      subscribers_.back().end = i + 1;
      delegations_.back().end = subscribers_.size();
      add(subscribers_.back().load, entries_[i], 1);
      add(delegations_.back().load, entries_[i], 1);
    }
    for (const Delegation& delegation : delegations_) std::ranges::make_heap(heap_of(delegation), lighter());
    std::ranges::make_heap(delegations_, lighter());
  }

  bool wants(const Entry& entry) const {
    return freed_ < need_.excess + (entry.rank < Rank::kMoving ? need_.headroom : 0);
  }

  bool has_heavy_delegation() const {
    return !delegations_.empty() && weight(delegations_.front().load) > need_.light;
  }

  /// For a crowd in which no address stands out.
  void take_quietest() {
    std::erase_if(entries_, [](const Entry& entry) { return entry.taken; });
    std::ranges::sort(entries_, std::greater(), [this](const Entry& entry) {
      const Duration quiet = claims_[entry.claim].quiet;
      return std::tuple(entry.rank != Rank::kSpared, entry.rank == Rank::kIdle && quiet >= kStalledAfter,
                        quiet);
    });
    for (const Entry& entry : entries_) {
      if (!wants(entry)) break;
      take(entry.claim);
    }
  }

  void take_from_heaviest() {
    std::ranges::pop_heap(delegations_, lighter());
    Delegation& delegation = delegations_.back();
    std::ranges::pop_heap(heap_of(delegation), lighter());
    Subscriber& subscriber = heap_of(delegation).back();

    Entry& entry = entries_[subscriber.next++];
    entry.taken = true;
    if (entry.subscriber && subscriber.load.still + subscriber.load.moving > need_.allowance) {
      eviction_.heavy.push_back(*entry.subscriber);
    }
    take(entry.claim);
    add(subscriber.load, entry, -1);
    add(delegation.load, entry, -1);

    if (subscriber.next == subscriber.end) --delegation.end;
    if (delegation.begin == delegation.end) return delegations_.pop_back();
    if (subscriber.next != subscriber.end) std::ranges::push_heap(heap_of(delegation), lighter());
    std::ranges::push_heap(delegations_, lighter());
  }

  std::span<const Claim> claims_;
  Need need_;
  std::vector<Entry> entries_;
  std::vector<Subscriber> subscribers_;
  std::vector<Delegation> delegations_;  // A heap.
  double freed_ = 0;
  Eviction eviction_;
};

}  // namespace

Eviction choose_victims(std::span<const Claim> claims, const Need& need) {
  if (need.excess <= 0) return {};
  return Chooser(claims, need).choose();
}

}  // namespace twostep::overload
