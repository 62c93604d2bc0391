#include "request/responders/forward.h"

#include "request/context.h"
#include "request/responders/fixed_reply.h"
#include "upstream/fetch.h"

namespace twostep::request {
namespace {

class Forward final : public Responder {
 public:
  Forward(upstream::Balancer& balancer, Context& context, http::ResponseHandler& handler)
      : context_(context),
        fetch_(balancer, context.services().reporter(), handler, context.request, context.record.id) {
    context.record.attempts = &fetch_.attempts();
  }

  void start() override { start_fetch(fetch_, context_); }

  State state() const override {
    switch (fetch_.state()) {
      case upstream::Fetch::State::kConnecting: return State::kStarting;
      case upstream::Fetch::State::kConnected: return State::kRunning;
      case upstream::Fetch::State::kStopped: break;
    }
    return State::kStopped;
  }

  void send_body(Bytes data) override { fetch_.send_body(data); }
  void send_end(const http::Headers& trailers) override { fetch_.send_end(trailers); }
  size_t room() const override { return fetch_.room(); }
  void resume() override { fetch_.resume(); }
  std::optional<Duration> time_since_delivery() const override { return fetch_.time_since_delivery(); }
  void add_to(overload::Holding& holding) const override { fetch_.add_to(holding); }
  void stop() override { fetch_.stop(); }
  void give_way() override { fetch_.give_way(); }

  void time_out(const Timeout& timeout) override {
    fetch_.blame({timeout.open_ended ? upstream::Fault::kQuiet : upstream::Fault::kTimeout,
                  fmt::format("made no progress within timeouts.{}", timeout.key),
                  timeout.client_left ? upstream::Blame::kClient : upstream::Blame::kBackend});
  }

 private:
  Context& context_;
  upstream::Fetch fetch_;
};

}  // namespace

void start_fetch(upstream::Fetch& fetch, Context& context) {
  if (fetch.attempts().settings().affinity) fetch.follow_affinity(context.requester.ip);
  if (fetch.attempts().settings().proxy_protocol != config::ProxyProtocol::kOff)
    context.connection.learn_local_address();
  // A trusted proxy's connection is no one user's.
  upstream::Logins* logins = context.requester.via_trusted_proxy ? nullptr : &context.connection.logins();
  fetch.start(context.peer(), logins, context.requester.accountable(), context.timeouts().connect);
}

std::unique_ptr<Responder> forward_to_upstream(Context& context, http::ResponseHandler& handler) {
  upstream::Balancer& balancer = context.frontend->balancer(*context.route->upstream);
  if (balancer.settings().protocol == config::Protocol::kHttp2) {
    if (context.request.is_extended_connect()) {
      return reply_with(Reply::error(501, "this route's backend does not take WebSockets"), context, handler);
    }
    context.request.upgrade.clear();
  }
  return std::make_unique<Forward>(balancer, context, handler);
}

}  // namespace twostep::request
