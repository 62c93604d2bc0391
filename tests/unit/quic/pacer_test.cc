#include "quic/pacer.h"

#include <gtest/gtest.h>

namespace twostep::quic {
namespace {

using namespace std::literals;

double send_burst(Pacer& pacer) {
  double sent = 0;
  for (; pacer.may_send(); sent += 1000) pacer.spend(1000);
  return sent;
}

TEST(Pacer, SendsALittleMoreThanAWindowInARoundTrip) {
  for (const auto& [in_slow_start, expected] : {std::pair(false, 1'250'000), std::pair(true, 2'000'000)}) {
    Pacer pacer;
    send_burst(pacer);
    double sent = 0;
    for (Instant now(1ms); now <= Instant(100ms); now += 1ms) {
      pacer.refill(now, 1'000'000, 100ms, in_slow_start);
      sent += send_burst(pacer);
    }
    EXPECT_NEAR(sent, expected, 1000);
  }
}

TEST(Pacer, SavesUpOnlyOneBurst) {
  Pacer pacer;
  pacer.refill(Instant(1h), 20'000, 100ms, false);
  EXPECT_NEAR(send_burst(pacer), Pacer::kLeastBurst, 1000);
  pacer.refill(Instant(2h), 8'000'000, 100ms, false);
  EXPECT_NEAR(send_burst(pacer), 100e6 * to_seconds(Pacer::kBurstTime), 1000);
}

TEST(Pacer, MaySendAtTheTimeThatItNames) {
  for (const Duration round_trip : {0ms, 1ms, 100ms, 60'000ms}) {
    Pacer pacer;
    Instant now(1h);
    for (int burst = 0; burst < 100; ++burst) {
      pacer.refill(now, 2400, round_trip, false);
      ASSERT_GT(send_burst(pacer), 0);
      ASSERT_GT(pacer.next_time(), now);
      now = pacer.next_time();
    }
  }
}

}  // namespace
}  // namespace twostep::quic
