#include "overload/rate_table.h"

#include <algorithm>
#include <string>

#include <openssl/rand.h>
#include <openssl/siphash.h>

#include "overload/resource.h"

namespace twostep::overload {
namespace {

uint64_t keyed_hash(const RateTable::Scope& key, Bytes data) {
  return SIPHASH_24(key.data(), data.data(), data.size());
}

}  // namespace

RateTable::RateTable() : sets_(kPlaces / std::tuple_size_v<Set>) {
  RAND_bytes(reinterpret_cast<uint8_t*>(secret_.data()), sizeof secret_);
}

RateTable::Scope RateTable::scope(std::string_view name) const {
  return {secret_[0], secret_[1] ^ keyed_hash(secret_, as_bytes(name))};
}

double RateTable::Bucket::missing_tokens(Instant now) const {
  return to_seconds(std::max(full_at - now, Duration{})) / to_seconds(token);
}

RateTable::Bucket& RateTable::place_for(uint64_t hash, Set& set, Instant now) {
  if (auto* const known = std::ranges::find(set, hash, &Bucket::hash); known != set.end()) return *known;
  Bucket& place = *std::ranges::min_element(set, {}, [now](const Bucket& bucket) {
    return std::pair(bucket.refused && bucket.full_at > now, bucket.missing_tokens(now) / bucket.burst);
  });
  return place = {.hash = hash};
}

std::optional<Duration> RateTable::take(const Scope& scope, Bytes key, const Rate& rate, Instant now) {
  const Duration token = std::max(rate.per / rate.requests, Duration(1));
  const uint64_t hash = keyed_hash(scope, key);
  Stripe& stripe = stripes_[hash % stripes_.size()];
  const std::lock_guard lock(stripe.mutex);
  now = stripe.latest = std::max(stripe.latest, now);
  Bucket& bucket = place_for(hash, sets_[hash % sets_.size()], now);

  Duration debt = std::max(bucket.full_at - now, Duration{});
  if (bucket.token != token) {
    // A reload has changed the rate. The tokens that were taken stay taken.
    debt = std::chrono::round<Duration>(std::min<double>(bucket.missing_tokens(now), rate.burst) * token);
  }
  const Duration wait = debt - (rate.burst - 1) * token;
  const bool refused = wait > Duration{};
  bucket = {hash, now + debt + (refused ? Duration{} : token), token, rate.burst,
            refused || (bucket.refused && debt != Duration{})};
  return refused ? std::optional(wait) : std::nullopt;
}

RateLimiter::RateLimiter(std::shared_ptr<RateTable> table, std::string_view name, const Rate& rate)
    : table_(std::move(table)),
      addresses_(table_->scope(std::string("address ").append(name))),
      keys_(table_->scope(std::string("key ").append(name))),
      rate_(rate) {}

std::optional<Duration> RateLimiter::take(const std::optional<IpAddress>& address, Instant now) const {
  if (!address) return table_->take(addresses_, {}, rate_, now);
  return table_->take(addresses_, subscriber_of(*address).bytes, rate_, now);
}

std::optional<Duration> RateLimiter::take(std::string_view key, Instant now) const {
  return table_->take(keys_, as_bytes(key), rate_, now);
}

}  // namespace twostep::overload
