#include "upstream/balancer.h"

#include <gtest/gtest.h>

namespace twostep::upstream {
namespace {

using namespace std::chrono_literals;
using Standing = Health::Standing;

config::Server server(const std::string& name, uint32_t weight = 1, bool backup = false) {
  return {.address = SocketAddress(UnixPath{name}), .label = name, .weight = weight, .backup = backup};
}

std::shared_ptr<ServerSet> set_of(std::vector<config::Server> servers, const ServerSet* previous = nullptr) {
  return std::make_shared<ServerSet>(
      std::make_shared<config::Upstream>(config::Upstream{.servers = std::move(servers)}), previous);
}

/// The names of the next `count` picks, with "-" for none.
std::string picks(Balancer& balancer, size_t count) {
  std::string names;
  while (count-- > 0) {
    const auto pool = balancer.pick({});
    names += pool ? pool->server().configured->label : "-";
  }
  return names;
}

TEST(Balancer, SharesIdleServersByWeight) {
  net::Loop loop;
  Balancer balancer(loop, set_of({server("a", 2), server("b")}), {});
  EXPECT_EQ(picks(balancer, 6), "abaaba");
}

TEST(Balancer, PrefersTheLeastLoadForItsWeight) {
  net::Loop loop;
  Balancer balancer(loop, set_of({server("a", 4), server("b")}), {});
  balancer.pools()[0]->load = 3;
  balancer.pools()[1]->load = 1;
  EXPECT_EQ(picks(balancer, 2), "aa");
  balancer.pools()[0]->load = 5;
  EXPECT_EQ(picks(balancer, 2), "bb");
}

TEST(Balancer, FallsBackToBackupsThenSuspectsButNeverToTheDown) {
  net::Loop loop;
  Balancer balancer(loop, set_of({server("a"), server("b", 1, true)}), {});
  const auto health = [&](size_t index) -> Health& { return *balancer.pools()[index]->server().health; };
  const auto take_down = [&](size_t index) {
    for (int checks = 0; checks < 2; ++checks) health(index).note_check(false);
    return health(index).standing(loop.now()) == Standing::kDown;
  };
  EXPECT_EQ(picks(balancer, 2), "aa");
  health(0).note_failure(loop.now(), true);
  EXPECT_EQ(picks(balancer, 2), "bb");
  ASSERT_TRUE(take_down(1));
  EXPECT_EQ(picks(balancer, 2), "aa");
  ASSERT_TRUE(take_down(0));
  EXPECT_EQ(picks(balancer, 1), "-");
}

TEST(Health, ASuspectRestsLongerEachTimeUntilItAnswers) {
  Health health;
  Instant now = Instant() + 1h;
  for (const Duration rest : {1s, 2s, 4s, 8s, 8s}) {
    for (int in_flight = 0; in_flight < 10; ++in_flight) health.note_failure(now, true);
    EXPECT_EQ(health.standing(now + rest - 1ms), Standing::kSuspect);
    now += rest;
    EXPECT_EQ(health.standing(now), Standing::kUp);
    EXPECT_FALSE(health.healthy());
  }
  health.note_success();
  health.note_failure(now, false);
  health.note_failure(now, false);
  EXPECT_TRUE(health.healthy());
  health.note_failure(now, false);
  EXPECT_EQ(health.standing(now), Standing::kSuspect);
}

TEST(ServerSet, AReloadKeepsHealthAndResolvedAddresses) {
  const config::Server named{.address = config::HostName{"localhost", 80}, .label = "localhost:80"};
  const auto before = set_of({server("a"), named});
  ASSERT_TRUE(before->has_unresolved_names());
  before->refresh();
  const auto after = set_of({server("new"), server("a"), named}, before.get());
  EXPECT_FALSE(after->has_unresolved_names());
  ASSERT_EQ(after->servers().size(), before->servers().size() + 1);
  EXPECT_EQ(after->servers()[1].health, before->servers()[0].health);
  EXPECT_EQ(after->servers()[2].health, before->servers()[1].health);
}

}  // namespace
}  // namespace twostep::upstream
