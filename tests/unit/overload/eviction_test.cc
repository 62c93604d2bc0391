#include "overload/eviction.h"

#include <map>
#include <random>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace twostep::overload {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class Evicting : public testing::Test {
 protected:
  /// Adds claims of one unit each. Later ones are newer. An empty address is none.
  void hold(const std::string& address, int count, Duration quiet = {}, Use use = Use::kWorking,
            const void* upstream = nullptr) {
    while (count-- > 0) {
      claims_.push_back({IpAddress::parse(address), use, 1, Instant(1ms * claims_.size()), quiet, upstream});
    }
  }

  /// How many claims each address loses.
  std::map<std::string, int> losses(const Need& need) const {
    std::map<std::string, int> lost;
    for (const size_t victim : choose_victims(claims_, need).victims) {
      ++lost[claims_[victim].address ? claims_[victim].address->to_string() : ""];
    }
    return lost;
  }

  std::vector<Claim> claims_;
};

TEST_F(Evicting, NobodyGivesWayWhileThereIsRoom) {
  hold("192.0.2.1", 100, 1h, Use::kIdle);
  hold("", 5, 1h, Use::kSpare);
  EXPECT_THAT(losses({.excess = 0, .headroom = 10}), IsEmpty());
}

TEST_F(Evicting, SpareConnectionsGoBeforeAnyClient) {
  hold("192.0.2.1", 100, 1h, Use::kIdle);
  hold("", 5, {}, Use::kSpare);
  EXPECT_THAT(losses({.excess = 1, .headroom = 10}), ElementsAre(Pair("", 5)));
  EXPECT_THAT(losses({.excess = 7}), ElementsAre(Pair("", 5), Pair("192.0.2.1", 2)));
}

TEST_F(Evicting, TheHeaviestAreLevelledAndTheLightKeepEvenWhatIsIdle) {
  hold("192.0.2.1", 30);
  hold("192.0.2.2", 20);
  hold("192.0.2.3", 2, 1h, Use::kIdle);
  EXPECT_THAT(losses({.excess = 20, .allowance = 4}),
              ElementsAre(Pair("192.0.2.1", 15), Pair("192.0.2.2", 5)));
  EXPECT_THAT(choose_victims(claims_, {.excess = 5, .allowance = 4}).heavy,
              ElementsAre(*IpAddress::parse("192.0.2.1")));
}

TEST_F(Evicting, AnAddressLosesWhatIsIdleThenWhatHasStalledLongestThenItsNewest) {
  hold("192.0.2.1", 2);
  hold("192.0.2.1", 1, 2s);
  hold("192.0.2.1", 1, 9s);
  hold("192.0.2.1", 1, 1ms, Use::kIdle);
  EXPECT_THAT(choose_victims(claims_, {.excess = 5}).victims, ElementsAre(4, 3, 2, 1, 0));
}

TEST_F(Evicting, HeadroomIsNeverMadeFromWorkThatMoves) {
  hold("192.0.2.1", 50);
  hold("192.0.2.1", 3, 5s);
  EXPECT_THAT(losses({.excess = 1, .headroom = 10}), ElementsAre(Pair("192.0.2.1", 3)));
}

TEST_F(Evicting, ACrowdThatStandsStillGivesWayToAClientThatHoldsMoreButMoves) {
  for (int i = 0; i < 100; ++i) hold(fmt::format("198.51.100.{}", i), 1, 10ms * (i + 1));
  hold("192.0.2.1", 6);
  EXPECT_THAT(losses({.excess = 2, .allowance = 8}),
              ElementsAre(Pair("198.51.100.98", 1), Pair("198.51.100.99", 1)));
}

TEST_F(Evicting, ACrowdThatHasOnlyJustStalledGivesWayToAConnectionThatWasJustUsed) {
  for (int i = 0; i < 100; ++i) {
    hold(fmt::format("198.51.100.{}", i), 1, 400ms);
    hold(fmt::format("198.51.100.{}", i), 1);
  }
  hold("192.0.2.1", 1, 50ms, Use::kIdle);
  EXPECT_FALSE(losses({.excess = 30, .allowance = 8, .light = 8}).contains("192.0.2.1"));
}

TEST_F(Evicting, AmongLightAddressesIdleConnectionsGoBeforeQuietWork) {
  hold("192.0.2.1", 4, 1h);
  hold("192.0.2.2", 1, 2s, Use::kIdle);
  EXPECT_THAT(losses({.excess = 1, .light = 4}), ElementsAre(Pair("192.0.2.2", 1)));
  EXPECT_THAT(losses({.excess = 1, .light = 3}), ElementsAre(Pair("192.0.2.1", 1)));
}

TEST_F(Evicting, NeitherA64NorA48HidesBehindItsManyAddresses) {
  for (int i = 0; i < 20; ++i) hold(fmt::format("2001:db8:1:1::{}", i), 1);
  for (int i = 0; i < 20; ++i) hold(fmt::format("2001:db8:2:{}::1", i), 1);
  hold("2001:db8:1:2::1", 5, 1h);  // A neighbour in the first /48.
  hold("2001:db8:3::1", 10, 1h);
  const auto lost = losses({.excess = 21});
  EXPECT_EQ(
      std::ranges::count_if(lost, [](const auto& loss) { return loss.first.starts_with("2001:db8:1:1:"); }),
      13);
  EXPECT_EQ(
      std::ranges::count_if(lost, [](const auto& loss) { return loss.first.starts_with("2001:db8:2:"); }), 8);
}

TEST_F(Evicting, ClaimsWithoutAnAddressAreNotOneClient) {
  hold("", 100, 1h);
  hold("192.0.2.1", 10);
  EXPECT_THAT(losses({.excess = 5}), ElementsAre(Pair("192.0.2.1", 5)));
}

TEST_F(Evicting, ACrowdAtOneUpstreamDoesNotStarveABusyClientOfAnother) {
  const int hung = 0;
  const int healthy = 0;
  for (int i = 0; i < 200; ++i) hold(fmt::format("198.51.100.{}", i), 1, 2s, Use::kWorking, &hung);
  hold("192.0.2.1", 30, 1h, Use::kWorking, &healthy);
  EXPECT_FALSE(losses({.excess = 30, .allowance = 32, .light = 4}).contains("192.0.2.1"));

  // But a small upstream is no place for a heavy address to hide.
  hold("192.0.2.1", 20, 1h, Use::kWorking, &healthy);
  EXPECT_THAT(losses({.excess = 10, .allowance = 32, .light = 4}), ElementsAre(Pair("192.0.2.1", 10)));
}

TEST_F(Evicting, AnyClaimsYieldEnoughAndNoneTwice) {
  std::mt19937 random(1);
  const std::array<int, 3> upstreams{};
  for (int round = 0; round < 200; ++round) {
    claims_.clear();
    for (size_t i = random() % 30; i > 0; --i) {
      hold(random() % 5 == 0 ? "" : fmt::format("2001:db8:{}:{}::1", random() % 3, random() % 3),
           static_cast<int>(random() % 9), 300ms * (random() % 8), static_cast<Use>(random() % 3),
           &upstreams[random() % 3]);
    }
    const size_t excess = random() % 100;
    const auto victims = choose_victims(claims_, {static_cast<double>(excess), 4, 2}).victims;
    EXPECT_EQ(std::set(victims.begin(), victims.end()).size(), victims.size());
    EXPECT_THAT(victims, Each(testing::Lt(claims_.size())));
    EXPECT_GE(victims.size(), std::min(excess, claims_.size()));
    EXPECT_LE(victims.size(), excess + 4);
  }
}

}  // namespace
}  // namespace twostep::overload
