#include "request/rig.h"
#include "request/steps/body_limit.h"

namespace twostep::request {
namespace {

using namespace std::chrono_literals;
using Ending = Downstream::Ending;
using Gate = net::Completion<std::optional<Reply>>;

/// Pauses each request until the test opens its gate.
class Gated final : public Rule {
 public:
  explicit Gated(std::vector<Gate>& gates) : gates_(gates) {}

  Verdict on_request(Context& context, Continuation& continuation) const override {
    auto [pending, gate] = Gate::make(context.services().loop(), [&continuation](std::optional<Reply> reply) {
      continuation.resume(std::move(reply));
    });
    gates_.push_back(gate);
    return std::move(pending);
  }

 private:
  std::vector<Gate>& gates_;
};

/// Sends each byte of a body twice, and holds what the client has no room for.
class Doubling final : public Step {
  class Filter final : public ResponseFilter {
   public:
    using ResponseFilter::ResponseFilter;

    void write_body(Bytes data) override {
      for (const char c : as_text(data)) held_.append(2, c);
      resume();
    }

    void write_end(http::Headers& trailers) override {
      trailers_ = trailers;
      resume();
    }

    size_t response_room() const override { return held_.empty() ? next().response_room() : 0; }

    void resume() override {
      const size_t size = std::min(held_.size(), next().response_room());
      next().write_body(as_bytes(held_).first(size));
      held_.erase(0, size);
      if (!held_.empty() || !trailers_) return;
      next().write_end(*trailers_);
      trailers_.reset();
    }

   private:
    std::string held_;
    std::optional<http::Headers> trailers_;
  };

  std::unique_ptr<ResponseFilter> filter_response(Context&, http::ResponseSink& next) const override {
    return std::make_unique<Filter>(next);
  }
};

class Exchanges : public Rig {
 protected:
  void add_gates(int count) {
    more_steps_ = [this, count](const config::Route&, Pipeline& pipeline) {
      for (int i = 0; i < count; ++i) pipeline.add<Gated>(gates_);
    };
  }

  void open_gate(std::optional<Reply> reply = std::nullopt) {
    gates_.back()(std::move(reply));
    run_posted();
  }

  std::vector<Gate> gates_;
};

TEST_F(Exchanges, BothBodiesPassAtTheirReadersPace) {
  start(upload());
  send_body("question");
  responder_->free = 0;
  EXPECT_EQ(exchange_->request_room(), 0U);
  const int resumes = client_->resumes;
  responder_->free = 5;
  responder_->handler.on_progress();
  EXPECT_EQ(std::pair(exchange_->request_room(), client_->resumes), std::pair(size_t{5}, resumes + 1));
  send_end();
  EXPECT_EQ(responder_->body, "question");
  EXPECT_TRUE(responder_->trailers);

  responder_->send_head(200);
  client_->room = 0;
  EXPECT_EQ(responder_->handler.response_room(), 0U);
  exchange_->on_client_drained();
  EXPECT_EQ(responder_->resumes, 1);
  responder_->finish("answer");
  EXPECT_EQ(client_->body, "answer");
  EXPECT_EQ(client_->ending, Ending::kAnswered);
  EXPECT_EQ(responder_->current, Responder::State::kStopped);
}

TEST_F(Exchanges, APausedRequestLosesNoByte) {
  add_gates(2);
  start(upload());
  send_body("one ");
  EXPECT_EQ(exchange_->request_room(), 0U);
  open_gate();
  send_body("two");
  send_end({{"Checksum", "1"}, {"Client-Cert", "forged"}});
  ASSERT_EQ(responder_, nullptr);
  open_gate();
  ASSERT_NE(responder_, nullptr);
  EXPECT_EQ(responder_->body, "one two");
  EXPECT_EQ(responder_->trailers.value().find("checksum"), "1");
  EXPECT_FALSE(responder_->trailers->find("client-cert"));
}

TEST_F(Exchanges, WhatWaitedIsHeldToALimitThatALaterStepSets) {
  more_steps_ = [this](const config::Route&, Pipeline& pipeline) {
    pipeline.add<Gated>(gates_);
    pipeline.add<BodyLimit>(3);
  };
  start(upload());
  send_body("four");
  open_gate();
  EXPECT_EQ(client_->status(), 413);
  EXPECT_EQ(responder_->body, "");
}

TEST_F(Exchanges, APausedStepMayAnswer) {
  add_gates(2);
  start(get());
  open_gate(Reply::error(401));
  EXPECT_EQ(client_->status(), 401);
  EXPECT_EQ(client_->ending, Ending::kAnswered);
  EXPECT_EQ(gates_.size(), 1U);
}

TEST_F(Exchanges, APauseEndsWithTheClientOrTheTimeout) {
  add_gates(1);
  start(get());
  exchange_->on_client_gone();
  EXPECT_TRUE(gates_.back().cancelled());

  listener().timeouts.upstream = 1ms;
  start(get());
  loop_.run();
  EXPECT_EQ(client_->status(), 504);
  EXPECT_TRUE(gates_.back().cancelled());
}

TEST_F(Exchanges, ANewRuleHoldsUnderEveryReadingOfThePath) {
  listener().routes = {{.path_prefix = "/admin", .upstream = 0}};
  more_steps_ = [this](const config::Route& route, Pipeline& pipeline) {
    if (!route.path_prefix.empty()) pipeline.add<Gated>(gates_);
  };
  for (const char* target : {"/admin", "/ADMIN", "//x/admin", "/other"}) start(get(target));
  EXPECT_EQ(gates_.size(), 3U);
}

TEST_F(Exchanges, AFilterHoldsItsOutputUntilTheClientHasRoom) {
  more_steps_ = [](const config::Route&, Pipeline& pipeline) { pipeline.add<Doubling>(); };
  start(get());
  client_->room = 3;
  responder_->send_head(200);
  responder_->handler.write_body(as_bytes("abcde"));
  EXPECT_EQ(responder_->handler.response_room(), 0U);
  responder_->finish();
  EXPECT_EQ(responder_->current, Responder::State::kStopped);
  EXPECT_EQ(client_->body, "aabbcc");
  exchange_->on_client_drained();
  EXPECT_FALSE(client_->ending);
  exchange_->resume_response();
  EXPECT_EQ(client_->body, "aabbccddee");
  EXPECT_EQ(client_->ending, Ending::kAnswered);
}

TEST_F(Exchanges, AnEarlyErrorStopsTheUploadAndAnEarlySuccessDoesNot) {
  start(upload());
  responder_->send_head(401);
  responder_->finish();
  EXPECT_FALSE(client_->heads.back().keep_alive);
  EXPECT_EQ(client_->ending, Ending::kAnswered);

  start(upload());
  responder_->send_head(200);
  responder_->finish();
  send_body("wanted");
  responder_->stop();
  EXPECT_NE(exchange_->request_room(), 0U);
  send_body("discarded");
  EXPECT_FALSE(client_->ending);
  send_end();
  EXPECT_EQ(responder_->body, "wanted");
  EXPECT_EQ(client_->ending, Ending::kAnswered);
}

TEST_F(Exchanges, AFailureIsAnsweredOnlyIfNoResponseHasBegun) {
  for (const bool begun : {false, true}) {
    start(get());
    if (begun) responder_->send_head(200);
    responder_->stop();
    responder_->handler.on_failure(502);
    EXPECT_EQ(client_->status(), begun ? 200 : 502);
    EXPECT_EQ(client_->ending, begun ? Ending::kCut : Ending::kAnswered);
  }
}

TEST_F(Exchanges, ASwitchOfProtocolsOpensTheRequestAgain) {
  start(get());
  EXPECT_EQ(exchange_->request_room(), 0U);
  responder_->send_head(http::kSwitchingProtocols);
  EXPECT_EQ(exchange_->request_room(), kRoom);
  responder_->finish();
  EXPECT_FALSE(client_->ending);
  send_end();
  EXPECT_EQ(client_->ending, Ending::kAnswered);
}

TEST_F(Exchanges, InterimResponsesAreBounded) {
  start(get());
  for (int i = 0; i < 100; ++i) responder_->send_head(103);
  EXPECT_EQ(client_->heads.size(), 16U);
}

TEST_F(Exchanges, TheTimeoutIsThatOfWhoeverMustMove) {
  listener().timeouts = {.idle = 1h, .upstream = 1ms};
  start(get());
  client_->has_half_closed = true;
  loop_.run();
  EXPECT_EQ(client_->status(), 504);
  EXPECT_TRUE(responder_->timeout.value().client_left);

  listener().timeouts = {.idle = 1h, .upstream = 1h, .stream = 1ms};
  start(get());
  responder_->send_head(200, {{"Content-Type", "text/event-stream"}});
  loop_.run();
  EXPECT_EQ(client_->ending, Ending::kCut);
  EXPECT_EQ(responder_->timeout.value().key, "stream");

  listener().timeouts = {.idle = 1ms, .upstream = 1h};
  start(upload());
  loop_.run();
  EXPECT_EQ(client_->status(), 408);

  start(get());
  client_->room = 0;
  responder_->send_head(200);
  loop_.run();
  EXPECT_EQ(client_->ending, Ending::kStalled);
  EXPECT_FALSE(responder_->timeout);
}

}  // namespace
}  // namespace twostep::request
