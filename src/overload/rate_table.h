#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "base/rate.h"

namespace twostep::overload {

/// The token buckets of every rate limit, in a table of fixed size. Thread-safe.
///
/// A key has eight places, found by a keyed hash. A new key takes the place of the one nearest a full bucket,
/// which has least to gain from being forgotten. A key that has been refused goes last.
class RateTable {
 public:
  static constexpr size_t kPlaces = 1 << 17;

  /// Sets one limit's keys apart from all others.
  using Scope = std::array<uint64_t, 2>;

  RateTable();

  /// The same for the same name, for as long as the table lasts.
  Scope scope(std::string_view name) const;

  /// Takes a token from the key's bucket. If it has none, returns how long the next one will take.
  std::optional<Duration> take(const Scope& scope, Bytes key, const Rate& rate, Instant now);

 private:
  /// Stored as the time at which it will be full, so that nothing has to refill it (GCRA).
  struct Bucket {
    uint64_t hash = 0;
    Instant full_at;
    Duration token{1};  // How long one takes.
    uint32_t burst = 1;
    bool refused = false;  // Since it was last full.

    double missing_tokens(Instant now) const;
  };

  using Set = std::array<Bucket, 8>;

  struct alignas(64) Stripe {
    std::mutex mutex;
    Instant latest;  // Each worker's clock lags by its turn.
  };

  static Bucket& place_for(uint64_t hash, Set& set, Instant now);

  Scope secret_{};
  std::vector<Set> sets_;
  std::array<Stripe, 64> stripes_;
};

/// One rate limit. Those with the same name share their counts, even if their rates differ.
class RateLimiter {
 public:
  RateLimiter(std::shared_ptr<RateTable> table, std::string_view name, const Rate& rate);

  /// See `RateTable::take`. An IPv6 /64 has one bucket, and so have all who lack an address.
  std::optional<Duration> take(const std::optional<IpAddress>& address, Instant now) const;

  /// The same for any other key, which never shares a bucket with an address.
  std::optional<Duration> take(std::string_view key, Instant now) const;

 private:
  std::shared_ptr<RateTable> table_;
  RateTable::Scope addresses_;
  RateTable::Scope keys_;
  Rate rate_;
};

}  // namespace twostep::overload
