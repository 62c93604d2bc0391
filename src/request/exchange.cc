#include "request/exchange.h"

#include <algorithm>

#include "base/file.h"
#include "http/syntax.h"

namespace twostep::proxy {
namespace {

constexpr uint16_t kClientLeft = 499;  // Only in logs and metrics, as nginx has it.
constexpr std::string_view kOutcomeClientLeft = "client_left";
constexpr size_t kLargestChallenge = 64 << 10;

// Heads have no flow control, so further ones are dropped rather than queued without bound.
constexpr size_t kMostInterimResponses = 16;

// A backend that has answered and takes no more of the request is not waited for long.
constexpr Duration kPatienceAfterAnswer = std::chrono::seconds(2);

// No backend gives up on a request in less time than this.
constexpr Duration kProvokingDelay = std::chrono::seconds(1);

}  // namespace

Exchange::Exchange(Client& client, Downstream& downstream)
    : client_(client),
      downstream_(downstream),
      frontend_(client.frontend()),
      fetch_(client.worker(), *this, request_, record_.id),
      record_{.began = client.worker().loop().now()},
      timer_(client.worker().loop(), [this] { on_timeout(); }) {}

void Exchange::start(http::Parsed<http::Request> request, http::Version version) {
  if (request) {
    request_ = std::move(*request);
    return admit();
  }
  request_.version = version;
  record_.id = client_.worker().next_request_id();
  record_.client = client_.peer().ip();
  on_request_error(request.error());
}

void Exchange::admit() {
  const Peer& peer = client_.peer();
  Requester requester = identify(peer, request_.headers, frontend_->config());
  const auto inherited_id = inherited_request_id(requester, request_.headers);
  record_.id = inherited_id ? std::string(*inherited_id) : client_.worker().next_request_id();
  record_.client = requester.ip;
  request_ended_ = !request_.has_body;
  if (request_.authority.empty()) request_.authority = client_.default_authority();
  if (frontend_->snapshot().access_log() != nullptr) {
    record_.host = request_.authority;
    record_.target = request_.target;
  }

  Decision decision =
      peer.session ? decide(frontend_->listener(), frontend_->router(), *peer.session, requester.ip, request_)
                   : decide_redirect(frontend_->listener(), request_);
  route_ = decision.route;
  reconciled_route_ = std::move(decision.reconciled);
  if (const auto* reply = std::get_if<Reply>(&decision.action)) {
    if (reply->status == kBodyTooLarge.status) client_.worker().count_refusal(kBodyTooLarge.limit);
    send_reply(*reply);
  } else if (const auto* challenge = std::get_if<AcmeChallenge>(&decision.action)) {
    serve(*challenge);
  } else {
    requester.certificate = std::get<Forward>(decision.action).certificate;
    forward(requester);
  }
}

void Exchange::forward(const Requester& requester) {
  Balancer& balancer = frontend_->balancer(*route_->upstream);
  if (balancer.upstream().protocol == config::Protocol::kHttp2 && !request_.upgrade.empty()) {
    if (request_.version == http::Version::kHttp2) {
      return send_reply(Reply::error(501, "this route's backend does not take WebSockets"));
    }
    request_.upgrade.clear();
  }
  if (balancer.upstream().proxy_protocol != config::ProxyProtocol::kOff) client_.learn_local_address();
  prepare_request(request_, client_.peer(), requester, record_.id, frontend_->config(), *route_);
  awaiting_continue_ =
      request_.has_body && http::list_contains(request_.headers.join("expect"), "100-continue");
  fetch_.start(balancer, client_.peer(), requester.via_trusted_proxy ? nullptr : &client_.logins(),
               route_->timeouts.connect);
}

void Exchange::serve(const AcmeChallenge& challenge) {
  handle_ = std::make_shared<Exchange*>(this);
  const bool queued = client_.worker().disk().submit(
      [path = challenge.path, mailbox = client_.worker().loop().mailbox(), handle = std::weak_ptr(handle_)] {
        const auto proof = read_file(path, kLargestChallenge);
        mailbox->post([handle, reply = proof && !proof->empty() ? Reply{.body = *proof} : Reply::error(404)] {
          if (const auto exchange = handle.lock()) (*exchange)->send_reply(reply);
        });
      });
  queued ? on_progress() : send_reply(Reply::error(503));
}

void Exchange::send_reply(const Reply& reply) {
  handle_.reset();
  http::Response response = reply.head();
  response.headers.add("X-Request-Id", record_.id);
  response.has_body &= !request_.is_head();
  send_head(response);
  if (response.has_body) on_response_body(as_bytes(reply.body));
  on_response_end({});
}

size_t Exchange::request_room() const {
  // Before a switch of protocols, whatever follows the head must wait for the backend's consent.
  if (request_ended_) return 0;
  return discards_request() ? net::Stream::kLargestRead : fetch_.room();
}

/// The backend has answered and gone, but the connection has been promised to the client's next request.
bool Exchange::discards_request() const {
  return wants_rest_ && !request_ended_ && !switched_ && !fetch_.active() && downstream_.needs_request_end();
}

void Exchange::on_request_body(Bytes data) {
  if (done_ || (!fetch_.active() && !discards_request())) return;
  awaiting_continue_ = false;
  record_.bytes_in += data.size();
  if (request_.has_body && record_.bytes_in > route_->max_body.value_or(UINT64_MAX)) {
    return on_request_error(kBodyTooLarge);
  }
  fetch_.send_body(data);
  if (!request_ended_) on_progress();
}

void Exchange::on_request_end(http::Headers& trailers) {
  if (done_) return;
  request_ended_ = client_ended_ = true;
  if (fetch_.active()) {
    prepare_request_trailers(trailers, frontend_->config(), *route_);
    fetch_.send_end(trailers);
  }
  on_progress();
}

void Exchange::on_request_error(const http::Refusal& refusal) {
  if (done_) return;
  if (!refusal.limit.empty()) client_.worker().count_refusal(refusal.limit);
  fail(Reply::error(refusal.status, refusal.why), "bad_request");
}

void Exchange::on_request_cut() {
  if (!done_) fail(Reply::error(400, "the request ended within its body"), kOutcomeClientLeft);
}

Exchange::Body Exchange::body_of(const http::Response& response) {
  if (response.content_length) return Body::kSized;
  const std::string_view type = response.headers.find("content-type").value_or("");
  for (const std::string_view streamed : {"text/event-stream", "application/grpc"}) {
    if (equals_ignoring_case(type.substr(0, streamed.size()), streamed)) return Body::kStream;
  }
  return Body::kOpenEnded;
}

/// RFC 9110 §7.8. Returns what is wrong, if the backend's answer does not fit the request's upgrade.
std::optional<std::string_view> Exchange::check_switch(http::Response& response) const {
  const bool is_connect = request_.version == http::Version::kHttp2 && !request_.upgrade.empty();
  if (response.status != http::kSwitchingProtocols) {
    // To a CONNECT, any success would mean that the WebSocket is open.
    if (is_connect && response.status / 100 == 2) return "answered a WebSocket request without switching";
    return std::nullopt;
  }
  std::string_view chosen = response.upgrade;
  if (request_.upgrade.empty() || !http::list_contains(request_.upgrade, http::take_element(chosen))) {
    return "switched to a protocol that was not asked for";
  }
  if (is_connect) response.headers.remove("sec-websocket-accept");
  return std::nullopt;
}

void Exchange::on_response(http::Response& response) {
  if (response.is_interim()) {
    const bool awaited = response.status == 100 && std::exchange(awaiting_continue_, false);
    // RFC 9110 §15.2
    if ((awaited || ++interim_responses_ <= kMostInterimResponses) &&
        request_.version != http::Version::kHttp10) {
      filter_response_fields(response.headers, *route_);
      downstream_.send_head(response);
    }
    return on_progress();
  }
  if (const auto problem = check_switch(response)) {
    fetch_.blame({Fault::kUpgrade, std::string(*problem)});
    return on_fetch_failed(502);
  }
  switched_ = response.status == http::kSwitchingProtocols;
  if (switched_) request_ended_ = client_ended_;
  response_body_ = body_of(response);
  // An early error means "stop sending" (RFC 9112 §9.5). An early success may belong to a two-way stream.
  wants_rest_ = switched_ || (response.status < 300 && !awaiting_continue_);
  send_head(response);
  if (switched_) {
    fetch_.switch_protocols();
    downstream_.resume();
  }
  on_progress();
}

void Exchange::send_head(http::Response& response) {
  record_.status = record_.outcome == kOutcomeClientLeft ? kClientLeft : response.status;
  record_.answered = client_.worker().loop().now();
  prepare_response(response, route_);
  // After a 421 the client needs a new handshake.
  response.keep_alive = (request_ended_ || (wants_rest_ && response.keep_alive)) && response.status != 421;
  if (!response.has_body && !response.content_length && response.may_have_body() && !request_.is_head() &&
      request_.version != http::Version::kHttp2) {
    response.content_length = 0;  // HTTP/2 said so with END_STREAM.
  }
  downstream_.send_head(response);
}

void Exchange::on_response_body(Bytes data) {
  record_.bytes_out += data.size();
  downstream_.send_body(data);
  on_progress();
}

void Exchange::on_response_end(const http::Headers& trailers) {
  if (done_) return;
  response_ended_ = true;
  http::Headers allowed = trailers;
  if (route_ != nullptr) filter_response_fields(allowed, *route_);
  downstream_.send_end(allowed);
  on_progress();
}

void Exchange::on_fetch_progress() {
  if (fetch_.connected() && !record_.connected) record_.connected = client_.worker().loop().now();
  if (request_room() != 0) downstream_.resume();
  on_progress();
}

void Exchange::on_fetch_failed(uint16_t status) { fail(Reply::error(status), "backend_failed"); }

void Exchange::on_client_drained() {
  if (done_) return;
  fetch_.resume();
  on_progress();
}

void Exchange::on_client_gone() {
  if (done_) return;
  if (!response_ended_ || downstream_.sending()) record_.outcome = kOutcomeClientLeft;
  conclude();
}

void Exchange::fail(const Reply& reply, std::string_view outcome) {
  fetch_.stop();
  wants_rest_ = false;
  record_.outcome = outcome;
  if (!record_.answered) return send_reply(reply);
  response_ended_ && !switched_ ? on_progress() : finish(Downstream::Outcome::kCut);
}

void Exchange::on_progress() {
  if (done_) return;
  if (response_ended_) {
    if (!wants_rest_ || (request_ended_ && fetch_.room() != 0)) fetch_.stop();
    if (!fetch_.active() && !downstream_.sending() && !discards_request()) {
      return finish(Downstream::Outcome::kAnswered);
    }
  }
  earlier_client_delay_ = client_delay();
  awaiting_client_since_.reset();
  // While connecting, the connection keeps its own time.
  if (fetch_.active() && !fetch_.connected()) return timer_.stop();
  const Wait wait = current_wait();
  if (wait.party == Party::kClient) awaiting_client_since_ = client_.worker().loop().now();
  timer_.start(wait.limit);
}

/// How long the exchange has waited for the client, in all.
Duration Exchange::client_delay() const {
  const Instant now = client_.worker().loop().now();
  return earlier_client_delay_ + (now - awaiting_client_since_.value_or(now));
}

bool Exchange::client_provoked_close() const {
  // In a tunnel the client talks to the backend itself, and can be thrown out for what it says.
  return switched_ || client_delay() >= kProvokingDelay;
}

Exchange::Wait Exchange::current_wait() const {
  const config::Timeouts& timeouts = route_ != nullptr ? route_->timeouts : frontend_->listener().timeouts;
  if (switched_) return {Party::kEither, timeouts.tunnel};
  if (!fetch_.active() || (record_.answered && !response_ended_ && downstream_.room() == 0)) {
    return {Party::kClient, timeouts.idle};
  }
  const Duration for_backend = response_body_ == Body::kStream ? timeouts.stream : timeouts.upstream;
  if (request_ended_ || awaiting_continue_ || fetch_.room() == 0) {
    return {Party::kBackend, response_ended_ ? std::min(for_backend, kPatienceAfterAnswer) : for_backend};
  }
  // With both bodies open, either side may be the one to speak next.
  if (record_.answered && !response_ended_) return {Party::kEither, std::max(timeouts.idle, for_backend)};
  return {Party::kClient, timeouts.idle};
}

void Exchange::on_timeout() {
  const Wait wait = current_wait();
  const Duration quiet = std::min(downstream_.time_since_delivery().value_or(wait.limit),
                                  fetch_.time_since_delivery().value_or(wait.limit));
  if (quiet < wait.limit) return timer_.start(wait.limit - quiet);

  if (wait.party == Party::kBackend) return on_backend_timeout();
  if (record_.answered && (response_ended_ ? downstream_.sending() : downstream_.room() == 0)) {
    record_.outcome = "timeout";
    return finish(Downstream::Outcome::kStalled);
  }
  fail(Reply::error(408), "timeout");
}

void Exchange::on_backend_timeout() {
  if (response_ended_) {
    record_.outcome = "backend_timeout";
    fetch_.stop();
    return on_fetch_progress();
  }
  const bool client_left = downstream_.hung_up();
  fetch_.blame({response_body_ == Body::kSized ? Fault::kTimeout : Fault::kQuiet,
                fmt::format("made no progress within timeouts.{}",
                            response_body_ == Body::kStream ? "stream" : "upstream"),
                client_left ? Blame::kClient : Blame::kBackend});
  fail(Reply::error(504), client_left ? kOutcomeClientLeft : "backend_timeout");
}

void Exchange::finish(Downstream::Outcome outcome) {
  conclude();
  downstream_.on_exchange_done(outcome);
}

void Exchange::conclude() {
  done_ = true;
  handle_.reset();
  timer_.stop();
  fetch_.stop();
  if (!record_.answered) record_.status = kClientLeft;
  const Instant now = client_.worker().loop().now();
  frontend_->request_metrics(route_ != nullptr ? route_->upstream : std::nullopt)
      .count(request_.version, record_.status, record_.answered.value_or(now) - record_.began);
  log_access(*frontend_, client_.peer(), record_, &request_, fetch_.pool(), now);
}

}  // namespace twostep::proxy
