#include "census/roster.h"

#include <map>
#include <random>

#include <gtest/gtest.h>

namespace twostep::census {
namespace {

void count_times(Roster& roster, KindId id, int times) {
  for (int time = 0; time < times; ++time) roster.count(id);
}

TEST(Roster, AFloodDisplacesNoHeavyKind) {
  Roster roster(8);
  for (KindId id = 1; id <= 4; ++id) count_times(roster, id, 3);
  for (KindId id = 100; id < 10'000; ++id) count_times(roster, id, static_cast<int>(1 + id % 3));
  EXPECT_EQ(roster.rows().size(), 8U);
  for (KindId id = 1; id <= 4; ++id) EXPECT_NE(roster.find(id), nullptr) << id;
}

TEST(Roster, AKindThatArrivesDuringAFloodEarnsItsSeat) {
  Roster roster(64);
  for (KindId id = 100; id < 10'000; ++id) {
    roster.count(id);
    if (id >= 1000 && id < 2000 && id % 20 == 0) roster.count(1);
  }
  ASSERT_NE(roster.find(1), nullptr);
  EXPECT_EQ(roster.find(1)->handshakes, 50U);
}

TEST(Roster, NeverOvercountsAndKeepsTheHeaviest) {
  std::mt19937 random(1);
  Roster roster(32);
  std::map<KindId, uint64_t> made;
  for (int round = 0; round < 50'000; ++round) {
    const KindId id = 1 + random() % (uint64_t{4} << random() % 10);
    ASSERT_LE(roster.count(id).handshakes, ++made[id]);
  }
  EXPECT_EQ(roster.rows().size(), 32U);
  for (KindId id = 1; id <= 8; ++id) {
    ASSERT_NE(roster.find(id), nullptr) << id;
    EXPECT_GT(roster.find(id)->handshakes, made[id] * 99 / 100) << id;
  }
}

}  // namespace
}  // namespace twostep::census
