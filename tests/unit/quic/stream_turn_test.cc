#include "quic/stream_turn.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace twostep::quic {
namespace {

/// Writes down what it is asked and told.
class Turns : public testing::Test, protected Application {
 protected:
  std::string left() const {
    std::string text;
    for (const ngtcp2_vec piece : turn->pieces()) text += as_text({piece.base, piece.len});
    return text;
  }

  void make_offer(Offer& made) override {
    made = offer;
    calls += "offer;";
  }
  void on_taken(int64_t stream, size_t bytes, bool ended) override {
    calls += fmt::format("{} of {}{};", bytes, stream, ended ? " and its end" : "");
  }
  void on_obstacle(int64_t stream, Obstacle) override { calls += fmt::format("obstacle to {};", stream); }

  void on_stream_data(int64_t, Bytes, bool) override {}
  void on_stream_reset(int64_t) override {}
  void on_stream_acknowledged(int64_t, uint64_t) override {}
  void on_stream_credit(int64_t) override {}
  void on_stream_closed(int64_t, uint64_t) override {}
  void on_stream_limit(uint64_t) override {}

  Offer offer{4, {as_bytes("abc"), as_bytes("defg")}, 2, true};
  std::string calls;
  std::optional<StreamTurn> turn{std::in_place, static_cast<Application*>(this)};
};

TEST_F(Turns, KeepOneOfferOverManyPackets) {
  for (const auto* expected : {"cdefg", "efg", "g"}) {
    turn->begin();
    turn->take(2);
    EXPECT_EQ(left(), expected);
  }
  turn->take(1);
  EXPECT_LT(turn->stream(), 0);
  turn.reset();
  EXPECT_EQ(calls, "offer;7 of 4 and its end;");
}

TEST_F(Turns, ReportAPartWithoutTheEnd) {
  turn->begin();
  turn->take(3);
  turn->end_at(Application::Obstacle::kFlowControl);
  turn->begin();
  turn->take(1);
  turn.reset();
  EXPECT_EQ(calls, "offer;3 of 4;obstacle to 4;offer;1 of 4;");
}

TEST_F(Turns, ReportAnEndAloneOnlyOnceItIsTaken) {
  offer.piece_count = 0;
  turn->begin();
  turn->end();
  turn->begin();
  turn->take(0);
  EXPECT_EQ(calls, "offer;offer;0 of 4 and its end;");
}

}  // namespace
}  // namespace twostep::quic
