#include "acme/keeping/schedule.h"

#include <random>
#include <set>

#include <gtest/gtest.h>

namespace twostep::acme {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using enum Failure::Kind;
using enum Plan::Action;

class Schedule : public testing::Test {
 protected:
  Leaf leaf(std::chrono::seconds life) { return {random_(), "id", now_, now_ + life}; }
  Plan plan(const Standing& standing) const { return standing.plan(pace_, rate_, {}, now_); }

  /// As after a restart.
  static Standing stored(const Standing& standing, std::optional<Leaf> leaf, uint64_t settings = 0) {
    return {std::move(leaf), Record::parse(standing.record().to_text()), {settings, Date::max()}};
  }

  Date now_ = std::chrono::sys_days(2030y / 1 / 1);
  Pace pace_;
  Rate rate_ = config::Acme().orders;
  std::mt19937_64 random_{1};
};

TEST_F(Schedule, WithoutAdviceTheRemainingLifeDecides) {
  EXPECT_EQ(renewal_time(leaf(days(90)), {}), now_ + days(60));
  EXPECT_EQ(renewal_time(leaf(days(45)), {}), now_ + days(30));
  EXPECT_EQ(renewal_time(leaf(160h), {}), now_ + 80h);
}

TEST_F(Schedule, RenewalsSpreadOverTheWindowAndNeverWaitForTheEnd) {
  std::set<Date> times;
  for (int i = 0; i < 200; ++i)
    times.insert(renewal_time(leaf(days(90)), {{now_ + days(10), now_ + days(12)}}));
  EXPECT_GE(*times.begin(), now_ + days(10));
  EXPECT_LT(*times.begin(), now_ + days(10) + 3h);
  EXPECT_GT(*times.rbegin(), now_ + days(12) - 3h);
  EXPECT_LE(*times.rbegin(), now_ + days(12));
  EXPECT_EQ(renewal_time(leaf(days(80)), {{now_ + days(65), now_ + days(80)}}), now_ + days(65));
  EXPECT_EQ(renewal_time(leaf(days(80)), {{now_ + days(99), now_ + days(100)}}), now_ + days(70));
}

TEST_F(Schedule, AdviceIsAskedForUntilTheRenewalAndAgainAfterAStart) {
  const Leaf held = leaf(days(90));
  Standing standing(held, {}, {});
  EXPECT_EQ(plan(standing).action, kAskAdvice);
  EXPECT_LE(plan(standing).due, now_);
  standing.record().advice = {.asked = now_, .ask_again = now_ + 6h};
  EXPECT_EQ(plan(stored(standing, held)).due, now_ + 6h);
  EXPECT_EQ(standing.plan(pace_, rate_, now_ + 1s, now_).due, now_ + 5s);
  standing.record().advice.window = {now_ + 1h, now_ + 1h};
  EXPECT_EQ(plan(stored(standing, held)).action, kOrder);
  EXPECT_EQ(plan(stored(standing, held)).due, now_ + 1h);
}

TEST_F(Schedule, NoHourHoldsFiveFailedValidationsWhateverElseHappens) {
  for (int run = 0; run < 50; ++run) {
    Standing standing({}, {}, {});
    std::vector<Date> failures;
    while (failures.size() < 12) {
      const Failure::Kind kind = random_() % 3 == 0 ? kOutage : kValidation;
      standing.note_failure({.kind = kind}, run % 2 ? std::optional(ChallengeType::kHttp) : std::nullopt,
                            now_);
      if (kind == kValidation) failures.push_back(now_);
      standing = stored(standing, {}, kind == kOutage ? random_() : 0);
      now_ = std::max(now_, plan(standing).due);
    }
    for (size_t i = 4; i < failures.size(); ++i) EXPECT_GT(failures[i] - failures[i - 4], 1h);
  }
}

TEST_F(Schedule, TheOtherChallengeIsTriedAtOnce) {
  Standing standing({}, {}, {});
  standing.note_failure({.kind = kValidation}, ChallengeType::kHttp, now_);
  EXPECT_EQ(plan(standing).due, now_);
  EXPECT_EQ(stored(standing, {}).record().challenge, ChallengeType::kHttp);
}

TEST_F(Schedule, NewSettingsEndAWaitUnlessTheAuthorityAskedForIt) {
  Standing standing({}, {}, {1});
  standing.note_failure({.kind = kRefusal}, {}, now_);
  EXPECT_EQ(plan(stored(standing, {}, 1)).due, now_ + 10s);
  EXPECT_LE(plan(stored(standing, {}, 2)).due, now_);
  standing.note_failure({.kind = kRefusal, .retry_after = now_ + days(2)}, {}, now_);
  EXPECT_EQ(plan(stored(standing, {}, 2)).due, now_ + days(2) + 1s);
}

TEST_F(Schedule, InstancesWithDifferentSettingsKeepEachOthersWaits) {
  Standing standing({}, {}, {1, now_ - 1h});
  standing.note_failure({.kind = kRefusal}, {}, now_);
  const Standing other({}, Record::parse(standing.record().to_text()), {2, now_ - 1h});
  EXPECT_EQ(plan(other).due, now_ + 10s);
}

TEST_F(Schedule, CertificatesThatAreDueAsTheyArriveComeFourAWeek) {
  Standing standing({}, {}, {});
  for (int issued = 0; issued < 4; ++issued) {
    EXPECT_LE(plan(standing).due, now_);
    standing = stored(standing, Leaf{random_(), "id", now_ - days(70), now_ + days(20)});
    standing.note_issue(now_);
  }
  standing.record().advice.ask_again = now_ + days(100);
  EXPECT_EQ(plan(standing).due, now_ + days(7));
}

TEST_F(Schedule, BackingOffHasACeiling) {
  EXPECT_EQ(back_off(kOutage, 1), 1s);
  EXPECT_EQ(back_off(kOutage, 4000), 15min);
  EXPECT_EQ(back_off(kRefusal, 4000), 6h);
  EXPECT_EQ(back_off(kValidation, 4000), 6h);
}

TEST_F(Schedule, AnAuthorityThatAlwaysSaysRenewNowIssuesFourAWeek) {
  Standing standing({}, {}, {});
  std::vector<Date> issued;
  while (issued.size() < 12) {
    issued.push_back(now_);
    standing = stored(standing, leaf(days(90)));
    standing.record().advice = {{{now_ - 1h, now_}}, now_, now_ + days(100)};
    now_ = std::max(now_, plan(standing).due);
  }
  EXPECT_EQ(issued[3], issued[0]);
  for (size_t i = 4; i < issued.size(); ++i) EXPECT_EQ(issued[i] - issued[i - 4], days(7));
}

TEST_F(Schedule, ANewCertificateEndsTheOrderAndTheFailures) {
  Standing standing({}, {.order = {{"https://a/order", "key", now_}}}, {});
  standing.note_failure({.error = "down"}, {}, now_);
  EXPECT_EQ(stored(standing, {}).record(), standing.record());
  const Record after = stored(standing, leaf(days(90))).record();
  EXPECT_FALSE(after.order || after.setback);
}

TEST_F(Schedule, AnOrderThatBringsNothingForADayIsGivenUp) {
  Standing standing({}, {.order = {{"https://a/order", "key", now_}}}, {});
  standing.note_failure({}, {}, now_ + 23h);
  EXPECT_TRUE(standing.record().order);
  standing.note_failure({}, {}, now_ + 25h);
  EXPECT_FALSE(standing.record().order);
}

TEST_F(Schedule, FirstOrdersKeepThePaceAndRenewalsDoNot) {
  const Standing first({}, {}, {});
  int placed = 0;
  for (; plan(first).due <= now_; ++placed) count_first_orders(pace_, rate_, 1, now_);
  EXPECT_EQ(placed, 250);
  pace_ = Pace::parse(pace_.to_text());
  EXPECT_EQ(plan(first).due, now_ + 36s);

  const Standing expired(Leaf{1, "id", now_ - days(91), now_ - days(1)}, {}, {});
  EXPECT_LE(plan(expired).due, now_);
  count_first_orders(pace_, rate_, -1, now_);
  EXPECT_LE(plan(first).due, now_);
  pace_.quiet_until = now_ + 1h;
  EXPECT_EQ(plan(expired).due, now_ + 1h);
}

}  // namespace
}  // namespace twostep::acme
