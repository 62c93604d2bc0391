#include "quic/black_hole_detector.h"

#include <gtest/gtest.h>

namespace twostep::quic {
namespace {

using namespace std::literals;

TEST(BlackHoleDetector, WaitsFromTheFirstUnansweredDatagramAndLongerOnASlowPath) {
  for (const auto& [probe_timeout, patience] : {std::pair(10ms, 1s), std::pair(500ms, 2s)}) {
    BlackHoleDetector detector;
    const Instant start(1h);
    detector.note_large_datagram(start);
    detector.note_large_datagram(start + 900ms);
    EXPECT_FALSE(detector.suspects_hole(start + patience, probe_timeout));
    EXPECT_TRUE(detector.suspects_hole(start + patience + 1ms, probe_timeout));
  }
}

TEST(BlackHoleDetector, SuspectsNothingOnceDataIsDelivered) {
  BlackHoleDetector detector;
  detector.note_large_datagram(Instant(1h));
  detector.note_delivery();
  EXPECT_FALSE(detector.suspects_hole(Instant(2h), 10ms));
}

TEST(BlackHoleDetector, KeepsItsVerdictForAWhileThoughSmallDatagramsArrive) {
  BlackHoleDetector detector;
  detector.note_large_datagram(Instant(1h));
  const Instant verdict(2h);
  ASSERT_TRUE(detector.suspects_hole(verdict, 10ms));
  detector.note_delivery();
  EXPECT_TRUE(detector.suspects_hole(verdict + BlackHoleDetector::kRetryAfter - 1ms, 10ms));
  EXPECT_FALSE(detector.suspects_hole(verdict + BlackHoleDetector::kRetryAfter, 10ms));
}

}  // namespace
}  // namespace twostep::quic
