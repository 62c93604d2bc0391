#include "request/exchange.h"

#include <algorithm>

#include "http/syntax.h"
#include "net/stream.h"
#include "request/steps/body_limit.h"

namespace twostep::request {
namespace {

// Heads have no flow control, so further ones are dropped rather than queued without bound.
constexpr size_t kMostInterimResponses = 16;

// A responder that has answered and takes no more of the request is not waited for long.
constexpr Duration kPatienceAfterAnswer = std::chrono::seconds(2);

// About what an exchange takes with its responder and its streams, without buffers and text.
constexpr size_t kExchangeBytes = 3 << 10;

// No backend gives up on a request in less time than this.
constexpr Duration kProvokingDelay = std::chrono::seconds(1);

}  // namespace

Exchange::Exchange(Connection& connection, Downstream& downstream)
    : Holder(&connection.frontend()->services().warden().holders()),
      downstream_(downstream),
      context_(connection),
      path_(context_, downstream),
      timer_(context_.services().loop(), [this] { on_timeout(); }),
      memory_(kExchangeBytes),
      moved_(context_.record.began) {}

void Exchange::start(http::Parsed<http::Request>&& request, http::Version version) {
  if (!request) {
    context_.receive_unreadable(version);
    return on_request_error(request.error());
  }
  context_.receive(std::move(*request));
  // A head is copied twice on its way out, and no read comes first at which memory would be checked.
  memory_.set(kExchangeBytes + 3 * context_.text_bytes() + 2 * context_.request.headers.held_bytes());
  if (!context_.request.has_body) upload_ = Upload::kNone;
  if (context_.services().warden().turns_away(overload::Resource::kMemory,
                                              context_.requester.accountable())) {
    return on_overload();
  }
  auto plan = context_.frontend->dispatcher().dispatch(context_);
  if (!plan) return answer(plan.error());
  plan_ = std::move(*plan);
  path_.add_filters(plan_->pipeline(), *this);
  run_steps();
}

void Exchange::refuse_unread(http::Version version) {
  context_.receive_unreadable(version);
  on_overload();
}

void Exchange::run_steps() {
  Verdict verdict = plan_->advance(context_, *this);
  if (const auto* reply = std::get_if<Reply>(&verdict)) return answer(*reply);
  if (std::holds_alternative<Continue>(verdict)) return respond();
  if (!pause_) pause_ = std::make_unique<Pause>();
  if (auto* work = std::get_if<net::Pending>(&verdict)) {
    pause_->work = std::move(*work);
    pause_->subrequest.reset();
  } else {
    pause_->subrequest = std::get<std::unique_ptr<Subrequest>>(std::move(verdict));
  }
  update();
}

void Exchange::resume(std::optional<Reply> reply) {
  if (reply) return answer(*reply);
  run_steps();
}

void Exchange::respond() {
  phase_ = Phase::kResponding;
  const std::unique_ptr<Pause> pause = std::move(pause_);
  if (upload_ == Upload::kOpen && context_.record.bytes_in == 0 &&
      http::list_contains(context_.request.headers.join("expect"), "100-continue")) {
    upload_ = Upload::kAwaitingContinue;
  }
  responder_ = plan_->pipeline().make_responder(context_, *this);
  responder_->start();
  if (!pause) return;
  if (!pause->body.empty()) pass_body(pause->body.bytes());
  if (pause->trailers) pass_end(*pause->trailers);
  update();
}

void Exchange::answer(const Reply& reply) {
  if (!reply.limit.empty()) context_.note_refusal(reply.limit);
  phase_ = Phase::kResponding;
  reply.write_to(*this, context_);
  pause_.reset();  // Last, as the reply may belong to the pending work.
}

size_t Exchange::request_room() const {
  // Before a switch of protocols, whatever follows the head must wait for the backend's consent.
  if (!upload_is_open()) return 0;
  if (responding()) return responder_->room();
  return discards_upload() ? net::Stream::kLargestRead : 0;
}

/// The responder has answered and gone, but the connection has been promised to the client's next request.
bool Exchange::discards_upload() const {
  return answer_ == Answer::kTakesUpload && upload_is_open() && !responding() &&
         downstream_.needs_request_end();
}

void Exchange::on_request_body(Bytes data) {
  if (done() || (!pause_ && !responding() && !discards_upload())) return;
  context_.record.bytes_in += data.size();
  if (pause_) return pause_->body.append(data);
  if (upload_ == Upload::kAwaitingContinue) upload_ = Upload::kOpen;
  pass_body(data);
  if (upload_is_open()) update();
}

void Exchange::pass_body(Bytes data) {
  if (context_.request.has_body && context_.record.bytes_in > context_.max_body)
    return on_request_error(kBodyTooLarge);
  if (responding()) responder_->send_body(data);
}

void Exchange::on_request_end(http::Headers& trailers) {
  if (done()) return;
  upload_ = Upload::kEnded;
  if (pause_) {
    pause_->trailers = trailers;
    return;
  }
  pass_end(trailers);
  update();
}

void Exchange::pass_end(http::Headers& trailers) {
  if (!responding()) return;
  plan_->filter_trailers(context_, trailers);
  responder_->send_end(trailers);
}

void Exchange::on_request_error(const http::Refusal& refusal) {
  if (!done()) fail(Reply::refuse(refusal), Outcome::kBadRequest);
}

void Exchange::on_request_cut() {
  if (!done()) fail(Reply::error(400, "the request ended within its body"), Outcome::kClientLeft);
}

Exchange::Body Exchange::body_of(const http::Response& response) {
  if (response.content_length) return Body::kSized;
  const std::string_view type = response.headers.find("content-type").value_or("");
  return http::is_message_stream(type) ? Body::kStream : Body::kOpenEnded;
}

void Exchange::write_interim(http::Response& response) {
  const bool awaited = response.status == 100 && upload_ == Upload::kAwaitingContinue;
  if (awaited) upload_ = Upload::kOpen;
  // RFC 9110 §15.2
  if ((awaited || ++interim_responses_ <= kMostInterimResponses) &&
      context_.request.version != http::Version::kHttp10) {
    path_.entrance().write_head(response);
  }
  update();
}

void Exchange::write_head(http::Response& response) {
  if (response.is_interim()) return write_interim(response);
  if (response.status == http::kSwitchingProtocols) {
    answer_ = Answer::kSwitched;
    if (upload_ == Upload::kNone) upload_ = Upload::kOpen;
  } else {
    const bool takes_upload = response.status < 300 && responding() && upload_ != Upload::kAwaitingContinue;
    answer_ = takes_upload ? Answer::kTakesUpload : Answer::kStopsUpload;
  }
  response_body_ = body_of(response);
  // After a 421 the client needs a new handshake.
  response.keep_alive = (!upload_is_open() || (answer_ != Answer::kStopsUpload && response.keep_alive)) &&
                        response.status != 421;
  complete_head(response, context_);
  path_.entrance().write_head(response);
  update();
}

void Exchange::write_body(Bytes data) {
  path_.entrance().write_body(data);
  update();
}

void Exchange::write_end(http::Headers& trailers) {
  if (done()) return;
  phase_ = Phase::kFinishing;
  path_.entrance().write_end(trailers);
  update();
}

void Exchange::end_with(Bytes lasting) {
  if (done()) return;
  phase_ = Phase::kFinishing;
  path_.end_with(lasting);
  update();
}

void Exchange::on_progress() {
  if (responder_state() == Responder::State::kRunning && !context_.record.connected) {
    context_.record.connected = context_.now();
  }
  if (request_room() != 0) downstream_.resume();
  update();
}

void Exchange::resume_response() {
  if (done()) return;
  const bool was_sending = path_.sending();
  path_.resume();
  if (responding()) responder_->resume();
  if (was_sending && !path_.sending()) update();
}

void Exchange::on_client_drained() {
  resume_response();
  update();
}

void Exchange::on_client_gone(Outcome outcome) {
  if (done()) return;
  if (path_.sending()) context_.record.outcome = outcome;
  conclude();
}

bool Exchange::drop_if_client_left() {
  if (!context_.connection.has_hung_up()) return false;
  abandon();
  return true;
}

void Exchange::abandon() {
  context_.record.outcome = Outcome::kClientLeft;
  finish(Downstream::Ending::kCut);
}

overload::Holding Exchange::holding() const {
  if (done()) return {};
  overload::Holding holding{.address = context_.requester.accountable(),
                            .began = context_.record.began,
                            .moved = moved_,
                            .bytes = held_bytes() + path_.held_bytes() + downstream_.held_bytes()};
  if (answer_ != Answer::kNone && context_.now() - moved_ >= overload::kStalledAfter &&
      response_room() == 0) {
    // The kernel may be feeding a slow reader.
    if (const auto quiet = downstream_.time_since_delivery())
      holding.moved = std::max(moved_, context_.now() - *quiet);
  }
  if (pause_) holding.bytes += pause_->body.capacity();
  if (Subrequest* asking = subrequest()) asking->add_to(holding);
  if (responding()) responder_->add_to(holding);
  return holding;
}

void Exchange::give_way() {
  if (done()) return;
  if (Subrequest* asking = subrequest()) asking->give_way();
  if (responding()) responder_->give_way();
  if (answer_ == Answer::kNone) return on_overload();
  context_.record.outcome = Outcome::kOverload;
  finish(Downstream::Ending::kStalled);
}

void Exchange::stop_work() {
  pause_.reset();
  if (responding()) responder_->stop();
}

void Exchange::fail(const Reply& reply, Outcome outcome) {
  stop_work();
  context_.record.outcome = outcome;
  if (answer_ == Answer::kNone) return answer(reply);
  if (!reply.limit.empty()) context_.note_refusal(reply.limit);
  if (phase_ != Phase::kFinishing || answer_ == Answer::kSwitched) {
    path_.before_cut();
    return finish(Downstream::Ending::kCut);
  }
  answer_ = Answer::kStopsUpload;
  update();
}

void Exchange::update() {
  if (done()) return;
  if (phase_ == Phase::kFinishing) {
    // Once the request has ended, no room means that some of it has yet to go.
    if (responding() && (answer_ == Answer::kStopsUpload || (!upload_is_open() && responder_->room() != 0))) {
      responder_->stop();
    }
    if (!responding() && !path_.sending() && !discards_upload()) return finish(Downstream::Ending::kAnswered);
  }
  earlier_client_delay_ = client_delay();
  awaiting_client_since_.reset();
  if (responder_state() == Responder::State::kStarting) return timer_.stop();
  moved_ = context_.now();
  const Wait wait = current_wait();
  if (wait.party == Party::kClient) awaiting_client_since_ = context_.now();
  timer_.start(wait.limit);
}

/// How long the exchange has waited for the client, in all.
Duration Exchange::client_delay() const {
  return awaiting_client_since_ ? earlier_client_delay_ + (context_.now() - *awaiting_client_since_)
                                : earlier_client_delay_;
}

bool Exchange::client_provoked_close() const {
  // In a tunnel the client talks to the backend itself, and can be thrown out for what it says.
  return answer_ == Answer::kSwitched || client_delay() >= kProvokingDelay;
}

Exchange::Wait Exchange::current_wait() const {
  const config::Timeouts& timeouts = context_.timeouts();
  if (phase_ == Phase::kInSteps) return {Party::kResponder, timeouts.upstream};
  if (answer_ == Answer::kSwitched) return {Party::kEither, timeouts.tunnel};
  const bool in_response = answer_ != Answer::kNone && phase_ == Phase::kResponding;
  if (!responding() || (in_response && response_room() == 0)) return {Party::kClient, timeouts.idle};

  const Duration limit = response_body_ == Body::kStream ? timeouts.stream : timeouts.upstream;
  if (upload_ != Upload::kOpen || responder_->room() == 0) {
    return {Party::kResponder, phase_ == Phase::kFinishing ? std::min(limit, kPatienceAfterAnswer) : limit};
  }
  // With both bodies open, either side may be the one to speak next.
  if (in_response) return {Party::kEither, std::max(timeouts.idle, limit)};
  return {Party::kClient, timeouts.idle};
}

void Exchange::on_timeout() {
  const Wait wait = current_wait();
  Duration quiet = downstream_.time_since_delivery().value_or(wait.limit);
  if (responding()) quiet = std::min(quiet, responder_->time_since_delivery().value_or(wait.limit));
  if (quiet < wait.limit) return timer_.start(wait.limit - quiet);

  if (wait.party == Party::kResponder) return on_responder_timeout();
  if (answer_ != Answer::kNone && (phase_ == Phase::kFinishing ? path_.sending() : response_room() == 0)) {
    context_.record.outcome = Outcome::kTimeout;
    return finish(Downstream::Ending::kStalled);
  }
  fail(Reply::error(408), Outcome::kTimeout);
}

void Exchange::on_responder_timeout() {
  if (phase_ == Phase::kFinishing) {
    context_.record.outcome = Outcome::kBackendTimeout;
    stop_work();
    return on_progress();
  }
  const bool client_left = downstream_.input_ended();
  if (Subrequest* asking = subrequest()) asking->time_out();
  if (responding()) {
    responder_->time_out({.key = response_body_ == Body::kStream ? "stream" : "upstream",
                          .open_ended = response_body_ != Body::kSized,
                          .client_left = client_left});
  }
  fail(Reply::error(504), client_left ? Outcome::kClientLeft : Outcome::kBackendTimeout);
}

void Exchange::finish(Downstream::Ending ending) {
  conclude();
  downstream_.on_exchange_done(ending);
}

void Exchange::conclude() {
  phase_ = Phase::kDone;
  timer_.stop();
  stop_work();
  path_.stop();
  if (answer_ != Answer::kSwitched && !path_.sending()) context_.time_response();
  context_.conclude();
}

}  // namespace twostep::request
