#pragma once

#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "request/exchange.h"
#include "upstream/logins.h"

// An exchange between a fake client and a fake responder.
namespace twostep::request {

inline constexpr size_t kRoom = 1000;

struct FakeClient final : Connection, Downstream {
  const net::Peer& peer() const override { return who; }
  void learn_local_address() override {}
  bool has_hung_up() const override { return has_half_closed; }
  const std::shared_ptr<Frontend>& frontend() const override { return served_by; }
  upstream::Logins& logins() override { return no_logins; }

  void write_head(http::Response& response) override { heads.push_back(response); }
  void write_body(Bytes data) override { body += as_text(data); }
  void write_end(http::Headers& fields) override { trailers = fields; }
  size_t response_room() const override { return room; }
  bool sending() const override { return false; }
  bool needs_request_end() const override { return heads.back().keep_alive; }
  bool input_ended() const override { return has_half_closed; }
  size_t held_bytes() const override { return 0; }
  void resume() override { ++resumes; }
  std::optional<Duration> time_since_delivery() const override { return std::nullopt; }

  void on_exchange_done(Ending how) override {
    ending = how;
    served_by->services().loop().stop();
  }

  int status() const { return heads.empty() ? 0 : heads.back().status; }

  net::Peer who{.id = 1,
                .address = Endpoint{*IpAddress::parse("192.0.2.1"), 1},
                .session = tls::Session{.choice = {.suite = &tls::all_suites().front()}}};
  std::shared_ptr<Frontend> served_by;
  upstream::Logins no_logins;
  std::vector<http::Response> heads;
  std::string body;
  std::optional<http::Headers> trailers;
  std::optional<Ending> ending;
  size_t room = kRoom;
  int resumes = 0;
  bool has_half_closed = false;
};

struct FakeResponder final : Responder {
  FakeResponder(const Context& context, http::ResponseHandler& answers_to)
      : request(context.request), handler(answers_to) {}

  void start() override { handler.on_progress(); }
  State state() const override { return current; }
  void send_body(Bytes data) override { body += as_text(data); }
  void send_end(const http::Headers& fields) override { trailers = fields; }
  size_t room() const override { return free; }
  void resume() override { ++resumes; }
  void stop() override { current = State::kStopped; }

  void time_out(const Timeout& why) override {
    timeout = why;
    stop();
  }

  void send_head(uint16_t status, std::initializer_list<http::Field> fields = {}) const {
    http::Response response;
    response.status = status;
    response.has_body = status >= 200;
    for (const http::Field& field : fields) response.headers.add(field);
    handler.write_head(response);
  }

  void finish(std::string_view text = "") const {
    if (!text.empty()) handler.write_body(as_bytes(text));
    http::Headers none;
    handler.write_end(none);
  }

  const http::Request& request;
  http::ResponseHandler& handler;
  State current = State::kRunning;
  std::string body;
  std::optional<http::Headers> trailers;
  std::optional<Timeout> timeout;
  size_t free = kRoom;
  int resumes = 0;
};

class Rig : public testing::Test {
 protected:
  Rig() {
    config_->upstreams = {{.name = "app"}};
    config_->listeners = {{.upstream = 0}};
  }

  static http::Request get(std::string target = "/") {
    http::Request request;
    request.method = "GET";
    request.target = std::move(target);
    request.authority = "a.test";
    return request;
  }

  static http::Request upload(std::string target = "/") {
    http::Request request = get(std::move(target));
    request.method = "POST";
    request.has_body = true;
    return request;
  }

  config::Listener& listener() { return config_->listeners[0]; }

  /// Routes get their real steps, then those of `more_steps_`, and a fake responder in place of an upstream.
  void start(http::Request request) {
    const auto factory = [this](const config::Listener& on, const config::Route& route) {
      Pipeline pipeline = make_pipeline(*config_, on, route, rates_);
      if (more_steps_) more_steps_(route, pipeline);
      if (!route.upstream) return pipeline;
      pipeline.make_responder = [this](Context& context, http::ResponseHandler& handler) {
        auto made = std::make_unique<FakeResponder>(context, handler);
        responder_ = made.get();
        return made;
      };
      return pipeline;
    };
    exchange_.reset();
    responder_ = nullptr;
    client_.emplace();
    client_->served_by = std::make_shared<Frontend>(
        services_, std::make_shared<Dispatcher>(config_, 0, nullptr, nullptr, factory), nullptr, nullptr,
        nullptr);
    exchange_.emplace(*client_, *client_);
    exchange_->start(std::move(request), http::Version::kHttp11);
  }

  void send_body(std::string_view text) { exchange_->on_request_body(as_bytes(text)); }

  void send_end(std::initializer_list<http::Field> fields = {}) {
    http::Headers trailers;
    for (const http::Field& field : fields) trailers.add(field);
    exchange_->on_request_end(trailers);
  }

  void run_posted() {
    loop_.mailbox()->post([this] { loop_.stop(); });
    loop_.run();
  }

  net::Loop loop_;
  metrics::Registry registry_;
  overload::Arbiter arbiter_{loop_};
  WorkerServices services_{loop_, registry_, arbiter_};
  std::shared_ptr<overload::RateTable> rates_;
  std::shared_ptr<config::Config> config_ = std::make_shared<config::Config>();
  std::function<void(const config::Route&, Pipeline&)> more_steps_;
  std::optional<FakeClient> client_;
  std::optional<Exchange> exchange_;
  FakeResponder* responder_ = nullptr;
};

}  // namespace twostep::request
