#include "overload/rate_table.h"

#include <atomic>
#include <thread>

#include <gtest/gtest.h>

namespace twostep::overload {
namespace {

using namespace std::chrono_literals;

class RateLimiting : public testing::Test {
 protected:
  RateLimiter limiter(const Rate& rate, std::string_view name = "route") const {
    return {table_, name, rate};
  }

  /// Takes tokens until one is refused.
  template <typename Key>
  int drain(const RateLimiter& limiter, const Key& key) const {
    int taken = 0;
    while (!limiter.take(key, now_)) ++taken;
    return taken;
  }

  void flood(const RateLimiter& limiter) const {
    for (size_t i = 0; i < 2 * RateTable::kPlaces; ++i) ASSERT_FALSE(limiter.take(std::to_string(i), now_));
  }

  static constexpr std::string_view kKey = "key";

  std::shared_ptr<RateTable> table_ = std::make_shared<RateTable>();
  Instant now_ = Instant() + 1h;
};

TEST_F(RateLimiting, GivesTheBurstAtOnceAndThenTheRate) {
  const RateLimiter limit = limiter({10, 1s, 20});
  EXPECT_EQ(drain(limit, kKey), 20);
  EXPECT_EQ(limit.take(kKey, now_ + 40ms), 60ms);
  now_ += 350ms;
  EXPECT_EQ(drain(limit, kKey), 3);
  now_ += 24h;
  EXPECT_EQ(drain(limit, kKey), 20);
}

TEST_F(RateLimiting, A64SharesABucketAndNothingElseDoes) {
  const RateLimiter limit = limiter({2, 1h, 2});
  const auto address = IpAddress::parse("2001:db8::1");
  EXPECT_EQ(drain(limit, address), 2);
  EXPECT_EQ(drain(limit, IpAddress::parse("2001:db8::ffff:2")), 0);
  EXPECT_EQ(drain(limit, IpAddress::parse("2001:db8:0:1::1")), 2);
  EXPECT_EQ(drain(limit, IpAddress::parse("192.0.2.1")), 2);
  EXPECT_EQ(drain(limit, IpAddress::parse("192.0.2.2")), 2);
  EXPECT_EQ(drain(limit, as_text(IpAddress::parse("192.0.2.1")->bytes)), 2);
  EXPECT_EQ(drain(limiter({2, 1h, 2}, "another route"), address), 2);
}

TEST_F(RateLimiting, TokensStayTakenWhenTheRateChanges) {
  EXPECT_EQ(drain(limiter({5, 1h, 5}), kKey), 5);
  EXPECT_EQ(drain(limiter({8, 1s, 8}), kKey), 3);
  EXPECT_EQ(limiter({2, 1s, 2}).take(kKey, now_), 500ms);
}

TEST_F(RateLimiting, AFloodOfKeysFreesNoOffender) {
  const RateLimiter limit = limiter({1, 1h, 1});
  EXPECT_EQ(drain(limit, kKey), 1);
  now_ += 1min;  // So each key of the flood lacks more than the offender does.
  flood(limit);
  EXPECT_EQ(drain(limit, kKey), 0);
}

TEST_F(RateLimiting, AFloodOfKeysFreesNobodyWhoseBucketIsEmptier) {
  const RateLimiter flooded = limiter({10, 1h, 10});
  const RateLimiter other = limiter({1, 1h, 1}, "another route");
  for (int i = 0; i < 9; ++i) ASSERT_FALSE(flooded.take(kKey, now_));
  ASSERT_FALSE(other.take(kKey, now_));
  now_ += 1min;
  flood(flooded);
  EXPECT_EQ(std::pair(drain(flooded, kKey), drain(other, kKey)), std::pair(1, 0));
}

TEST_F(RateLimiting, AWorkerWhoseClockLagsGetsTheLastToken) {
  const RateLimiter limit = limiter({1, 1h, 2});
  EXPECT_FALSE(limit.take(kKey, now_ + 1ms));
  EXPECT_FALSE(limit.take(kKey, now_));
}

TEST_F(RateLimiting, IsExactAcrossThreads) {
  const RateLimiter limit = limiter({1, 1h, 20'000});
  std::atomic<int> taken = 0;
  {
    std::vector<std::jthread> threads(4);
    for (auto& thread : threads) thread = std::jthread([&] { taken += drain(limit, kKey); });
  }
  EXPECT_EQ(taken, 20'000);
}

}  // namespace
}  // namespace twostep::overload
