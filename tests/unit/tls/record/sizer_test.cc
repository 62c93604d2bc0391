#include "tls/record/sizer.h"

#include <algorithm>

#include <gtest/gtest.h>

#include "tls/record/peer.h"

namespace twostep::tls {
namespace {

using namespace std::chrono_literals;
using Sizes = std::vector<size_t>;

constexpr uint8_t kOverhead = 22;
constexpr size_t kSegment = 1448;
constexpr size_t kOneSegment = kSegment - kOverhead;

Sizes operator+(Sizes first, const Sizes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class SizerTest : public testing::Test {
 protected:
  SizerTest() {
    path.state = PathState{.segment_bytes = kSegment,
                           .window_segments = 10,
                           .slow_start = true,
                           .round_trip = 100ms,
                           .retransmit_timeout = 300ms};
  }

  /// The sizes of the next records of an endless stream, after a pause.
  Sizes next(size_t count, Duration pause = {}) {
    outlet.now += pause;
    Sizes sizes;
    while (sizes.size() < count) {
      sizes.push_back(sizer.limit(kMaxRecordPlaintext, outlet));
      sizer.sent(sizes.back());
    }
    return sizes;
  }

  void warm_up() {
    next(100);
    path.state->window_segments = 200;
    path.state->slow_start = false;
    ASSERT_EQ(next(1, 100ms), Sizes{16384});
  }

  Sizing sizing;
  RecordSizer sizer{sizing, kOverhead};
  FakePath path;
  Buffer wire;
  Outlet outlet{wire, path, Instant{} + 1h};
};

TEST_F(SizerTest, FixedNeverChanges) {
  sizing = {.mode = SizingMode::kFixed, .fixed_size = 4096};
  EXPECT_EQ(next(100) + next(100, 1h), Sizes(200, 4096));
  EXPECT_EQ(path.probes, 0);
}

TEST_F(SizerTest, SteppedClimbsAndStartsAgainAfterASecond) {
  sizing.mode = SizingMode::kStepped;
  const Sizes climb = Sizes(40, 1369) + Sizes(40, 4229) + Sizes(5, 16384);
  EXPECT_EQ(next(85), climb);
  EXPECT_EQ(next(1, 999ms), Sizes{16384});
  EXPECT_EQ(next(85, 1s), climb);
  EXPECT_EQ(path.probes, 0);
}

TEST_F(SizerTest, DynamicUsesTheStepsWhenThePathIsHidden) {
  path.state.reset();
  sizing = {.step_sizes = {500}, .records_per_step = 2};
  EXPECT_EQ(sizer.limit(100, outlet), 500);
  EXPECT_EQ(next(3), (Sizes{500, 500, 16384}));
  EXPECT_EQ(next(3, 1s), (Sizes{500, 500, 16384}));
  EXPECT_EQ(path.probes, 1);
}

TEST_F(SizerTest, DynamicEndsARecordWithEachEarlyFlight) {
  path.state->unacked_segments = 1;  // The session tickets.
  const Sizes sizes = next(40);
  EXPECT_EQ(Sizes(sizes.begin(), sizes.begin() + 10), Sizes(10, kOneSegment));
  EXPECT_EQ(sizes.back(), 16384);
  Sizes ends = {kSegment};
  for (const size_t size : sizes) ends.push_back(ends.back() + size + kOverhead);
  for (const size_t segments : {10, 10 + 20, 10 + 20 + 40}) {
    EXPECT_EQ(std::ranges::count(ends, segments * kSegment), 1) << segments;
  }
  EXPECT_EQ(path.probes, 1);
}

TEST_F(SizerTest, DynamicStaysSmallWhileTheWindowDoes) {
  path.state->window_segments = 4;
  path.state->slow_start = false;
  EXPECT_EQ(next(200), Sizes(200, kOneSegment));
}

TEST_F(SizerTest, DynamicShrinksAfterAPauseAlthoughTheWindowLooksWide) {
  const Sizes fresh = next(40);
  warm_up();
  EXPECT_EQ(next(1, 300ms), Sizes{16384});
  EXPECT_EQ(next(40, 301ms), fresh);
}

TEST_F(SizerTest, ASmallWriteDoesNotHideAPause) {
  warm_up();
  outlet.now += 1s;
  sizer.limit(200, outlet);
  sizer.sent(200);
  EXPECT_EQ(next(1, 1ms), Sizes{kOneSegment});
}

TEST_F(SizerTest, WaitingForABacklogIsNoPause) {
  warm_up();
  path.state->unsent_bytes = 500'000;
  EXPECT_EQ(next(1, 5s), Sizes{16384});
}

TEST_F(SizerTest, DynamicShrinksAfterLossAndRecovers) {
  warm_up();
  ++path.state->retransmissions;
  EXPECT_EQ(next(11, 100ms), Sizes(10, kOneSegment) + Sizes{16384});
  EXPECT_EQ(next(1, 100ms), Sizes{16384});
}

TEST_F(SizerTest, DynamicStartsSmallOnLoopbackToo) {
  path.state->segment_bytes = 65483;
  EXPECT_EQ(next(11), Sizes(10, 1369) + Sizes{16384});
}

TEST_F(SizerTest, NoReportFromTheKernelGivesAnImpossibleSize) {
  for (const uint32_t segment : {0U, 1U, 88U, 536U, 1460U, 1461U, UINT32_MAX}) {
    for (const uint32_t window : {0U, 1U, 3U, 44U, 45U, 46U, UINT32_MAX}) {
      for (const uint32_t unsent : {0U, 1U, 535U, 14479U, UINT32_MAX}) {
        path.state = {segment, window, window / 2, unsent, 0, window % 2 == 0, false, 1ms, 1h};
        const auto [least, most] = std::ranges::minmax(next(30, 1s));
        ASSERT_TRUE(least >= 64 && most <= 16384) << segment << " " << window << " " << unsent;
      }
    }
  }
}

}  // namespace
}  // namespace twostep::tls
