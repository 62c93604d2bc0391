#include "config/compression.h"

#include "compression/bodies.h"
#include "request/rig.h"

namespace twostep::request {
namespace {

using compression::Coding;

class Compressing : public Rig {
 protected:
  Compressing() {
    config::Route route{.upstream = 0};
    route.compress = std::make_shared<config::Compression>();
    listener().routes = {route};
  }

  /// Takes an exchange as far as the backend's head.
  void begin(Coding coding = Coding::kGzip, std::optional<uint64_t> length = std::nullopt) {
    http::Request request = get();
    request.headers.add("Accept-Encoding", name(coding));
    start(std::move(request));
    http::Response response;
    response.has_body = true;
    response.content_length = length;
    response.headers.add("Content-Type", "text/plain");
    responder_->handler.write_head(response);
  }

  void send(std::string_view text) { responder_->handler.write_body(as_bytes(text)); }

  overload::Holding holding() { return services_.warden().holders().all().front()->holding(); }

  const std::string text_ = std::string(5000, 'a');
};

TEST_F(Compressing, AnySplittingAndBackpressureGiveTheSameBody) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Coding coding = compression::kCodings[seed % 3];
    const std::string body = compression::mixed_body(1024 + random() % (seed < 15 ? 9000 : 700'000), random);
    begin(coding, seed % 2 == 0 ? std::optional(body.size()) : std::nullopt);
    size_t sent = 0;
    for (bool ended = false; !client_->ending;) {
      const size_t room = responder_->handler.response_room();
      const size_t received = client_->body.size();
      const bool stalled = client_->room == 0 && !client_->heads.empty();
      const auto move = random() % 4;
      if (move == 0) {
        client_->room = random() % 3 == 0 ? 0 : random() % 200'000;
        exchange_->on_client_drained();
      } else if (move == 1) {
        run_posted();
        ASSERT_TRUE(!stalled || client_->body.size() == received);
      } else if (sent < body.size() && room != 0) {
        ASSERT_NE(client_->room, 0);
        const std::string piece = body.substr(sent, 1 + random() % std::min(room, body.size()));
        sent += piece.size();
        send(piece);
        ASSERT_LE(memory_tally.buffers, 1100 << 10);
      } else if (sent == body.size() && !std::exchange(ended, true)) {
        responder_->finish();
      }
    }
    const compression::Decoded decoded = decode(coding, client_->body);
    EXPECT_TRUE(decoded.ended && decoded.text == body);
    EXPECT_EQ(client_->ending, Downstream::Ending::kAnswered);
    EXPECT_EQ(client_->heads.at(0).content_length.value_or(client_->body.size()), client_->body.size());
    EXPECT_EQ(services_.encoders().reserved_bytes(), 0);
  }
}

TEST_F(Compressing, ABodyThatArrivesWholeHasALengthOrIsFoundTooShort) {
  begin();
  responder_->finish(text_);
  run_posted();
  EXPECT_EQ(client_->heads.at(0).content_length, client_->body.size());
  EXPECT_EQ(decode(Coding::kGzip, client_->body).text, text_);

  begin();
  responder_->finish("short");
  run_posted();
  EXPECT_FALSE(client_->heads.at(0).headers.find("content-encoding"));
  EXPECT_EQ(client_->body, "short");
}

TEST_F(Compressing, OneTurnOfTheLoopDoesLittleOfALongBody) {
  std::mt19937 random(1);
  begin();
  responder_->finish(compression::mixed_body(1'000'000, random));
  EXPECT_TRUE(client_->body.empty());
  run_posted();
  EXPECT_FALSE(client_->body.empty());
  EXPECT_FALSE(client_->ending);
}

TEST_F(Compressing, TheEncoderCountsForItsRequestUntilTheClientLeaves) {
  begin();
  send(text_);
  run_posted();
  EXPECT_GT(holding().bytes, compression::state_bytes({}));
  const std::string before = client_->body;
  send(text_);
  exchange_->on_client_gone();
  run_posted();
  EXPECT_EQ(client_->body, before);
  EXPECT_LT(memory_tally.estimates, compression::state_bytes({}));
}

TEST_F(Compressing, WhatCameBeforeAFailureIsSentButNeverEnded) {
  for (const bool begun : {false, true}) {
    begin();
    if (begun) run_posted();
    send(text_);
    responder_->handler.on_failure(502);
    run_posted();
    EXPECT_EQ(client_->status(), 200);
    EXPECT_EQ(begun ? decode(Coding::kGzip, client_->body).text : client_->body, text_);
    EXPECT_FALSE(client_->trailers || decode(Coding::kGzip, client_->body).ended);
    EXPECT_EQ(client_->ending, Downstream::Ending::kCut);
  }
}

TEST_F(Compressing, NothingIsCompressedWhileMemoryIsShort) {
  struct Short final : net::MemoryGauge {
    net::MemoryPressure pressure() override { return net::MemoryPressure::kShort; }
    void count_socket_bytes(size_t, size_t) override {}
  } gauge;
  loop_.set_memory_gauge(&gauge);
  begin(Coding::kGzip, text_.size());
  responder_->finish(text_);
  run_posted();
  loop_.set_memory_gauge(nullptr);
  EXPECT_EQ(client_->body, text_);
  EXPECT_EQ(client_->heads.at(0).content_length, text_.size());
  EXPECT_EQ(client_->heads.at(0).headers.find("vary"), "Accept-Encoding");
}

}  // namespace
}  // namespace twostep::request
