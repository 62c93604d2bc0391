#include "upstream/balancer.h"

#include <gtest/gtest.h>

#include "upstream/attempts.h"
#include "upstream/health_handover.h"

namespace twostep::upstream {
namespace {

using namespace std::chrono_literals;
using Standing = Health::Standing;

config::Server server(const std::string& name, uint32_t weight = 1, bool backup = false) {
  return {.address = SocketAddress(UnixPath{name}), .label = name, .weight = weight, .backup = backup};
}

std::shared_ptr<ServerSet> set_of(std::vector<config::Server> servers, const ServerSet* previous = nullptr) {
  return std::make_shared<ServerSet>(
      std::make_shared<Settings>(Settings{{.name = "app", .servers = std::move(servers)}}), previous);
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

class Balancing : public testing::Test, protected Applicant {
 protected:
  Balancer balancer_of(std::shared_ptr<const ServerSet> servers) {
    return {warden_, registry_, std::move(servers)};
  }

  void on_woken() override {}
  std::optional<IpAddress> address() const override { return std::nullopt; }

  net::Loop loop_;
  metrics::Registry registry_;
  overload::Arbiter arbiter_{loop_};
  overload::Warden warden_{loop_, registry_, arbiter_};
};

TEST_F(Balancing, SharesIdleServersByWeight) {
  Balancer balancer = balancer_of(set_of({server("a", 2), server("b")}));
  EXPECT_EQ(picks(balancer, 6), "abaaba");
}

TEST_F(Balancing, PrefersTheLeastLoadForItsWeight) {
  Balancer balancer = balancer_of(set_of({server("a", 4), server("b")}));
  const auto a = balancer.pick({});
  a->load->add(3);
  balancer.pick({})->load->add(1);
  EXPECT_EQ(picks(balancer, 2), "aa");
  a->load->add(2);
  EXPECT_EQ(picks(balancer, 2), "bb");
}

TEST_F(Balancing, AReloadKeepsLoadAndOnlyThePoolsWhoseSettingsStand) {
  const auto before = set_of({server("a")});
  Balancer balancer = balancer_of(before);
  const auto pool = balancer.pick({});
  balancer.follow(before);
  EXPECT_EQ(balancer.pick({}), pool);

  pool->load->add(1);
  balancer.follow(set_of({server("a"), server("b")}, before.get()));
  EXPECT_EQ(picks(balancer, 2), "bb");
  pool->load->add(-1);
  EXPECT_NE(balancer.pick({}), pool);
  EXPECT_EQ(picks(balancer, 2), "ba");
}

TEST_F(Balancing, ADrainedServerGetsNothingEvenIfOnlyABackupIsLeft) {
  Balancer balancer = balancer_of(set_of({server("a", 0), server("b", 1, true)}));
  EXPECT_EQ(picks(balancer, 2), "bb");
  balancer.follow(set_of({server("a", 0)}));
  EXPECT_EQ(picks(balancer, 1), "-");
}

TEST_F(Balancing, AFullServerIsNoReasonToUseABackup) {
  Balancer balancer = balancer_of(set_of({server("a"), server("b", 1, true), server("c")}));
  std::string names;
  for (const auto& pool : balancer.candidates({}, nullptr)) names += pool->server().configured->label;
  EXPECT_EQ(names, "ac");
}

TEST_F(Balancing, AttemptsMoveOnFromAFailureAndHoldOnlyTheBackendsAgainstIt) {
  Reporter reporter{warden_, registry_};
  Balancer balancer = balancer_of(set_of({server("a"), server("b")}));
  Attempts attempts(balancer, reporter, *this);
  for (const Blame blame : {Blame::kProxy, Blame::kBackend}) {
    ASSERT_EQ(attempts.next(), std::nullopt);
    EXPECT_EQ(attempts.pool()->load->count(), 1);
    attempts.note_failure({Fault::kConnect, "", blame}, "", /*will_retry=*/true);
  }
  EXPECT_EQ(attempts.next(), Holdup::kNoServer);
  EXPECT_EQ(attempts.pool()->load->count(), 0);
  EXPECT_EQ(picks(balancer, 2), "aa");
}

TEST_F(Balancing, AfterAStaleConnectionAnEqualServerIsPreferredButNoBackup) {
  Reporter reporter{warden_, registry_};
  for (const bool backup : {false, true}) {
    Balancer balancer = balancer_of(set_of({server("a", 100), server("b", 1, backup)}));
    Attempts attempts(balancer, reporter, *this);
    ASSERT_EQ(attempts.next(), std::nullopt);
    attempts.note_failure({Fault::kStale}, "", /*will_retry=*/true);
    ASSERT_EQ(attempts.next(), std::nullopt);
    EXPECT_EQ(attempts.pool()->server().configured->label, backup ? "a" : "b");
  }
}

TEST(HealthHandover, ReadsTheFirstVersionAndRefusesWhatItCannot) {
  const std::vector upstreams{set_of({server("a"), server("b")})};
  const auto standing = [&](size_t index) { return upstreams[0]->servers()[index].health->standing({}); };
  for (const char* unreadable :
       {"", "[]", R"({"version":2,"servers":[]})", R"({"version":1,"servers":[{}]})"}) {
    EXPECT_FALSE(restore_health(unreadable, upstreams, {})) << unreadable;
  }
  constexpr std::string_view kSaved =
      R"({"servers":[{"address":"unix:b","failed_checks":2,"strikes":3,"unreachable":true,"upstream":"app"}],)"
      R"("version":1})";
  ASSERT_TRUE(restore_health(kSaved, upstreams, {}));
  EXPECT_EQ(std::pair(standing(0), standing(1)), std::pair(Standing::kUp, Standing::kDown));
  EXPECT_EQ(save_health(upstreams), kSaved);
}

TEST_F(Balancing, FallsBackToBackupsThenSuspectsButNeverToTheDown) {
  const auto servers = set_of({server("a"), server("b", 1, true)});
  Balancer balancer = balancer_of(servers);
  const auto health = [&](size_t index) -> Health& { return *servers->servers()[index].health; };
  const auto take_down = [&](size_t index) {
    for (int checks = 0; checks < 2; ++checks) health(index).note_check(false);
    return health(index).standing(loop_.now()) == Standing::kDown;
  };
  EXPECT_EQ(picks(balancer, 2), "aa");
  health(0).note_failure(loop_.now(), true);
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
