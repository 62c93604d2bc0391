#include "upstream/fetch.h"

#include "request/worker_services.h"

namespace twostep::proxy {
namespace {

// A longer body is streamed and forgotten, and so is sent only once.
constexpr size_t kLongestKeptBody = 64 << 10;

constexpr uint8_t kMostRefusals = 3;

}  // namespace

void Fetch::start(Balancer& balancer, const Peer& peer, Logins* logins, Duration connect_timeout) {
  balancer_ = &balancer;
  logins_ = logins;
  caller_ = {.peer = &peer, .connect_timeout = connect_timeout};
  try_next_server();
}

Sharing Fetch::sharing_needed(bool has_logged_in) const {
  if (has_logged_in) return Sharing::kLogin;
  if (logs_connection_in(request_.headers)) return logins_ != nullptr ? Sharing::kLogin : Sharing::kSingleUse;
  return balancer_->upstream().proxy_protocol != config::ProxyProtocol::kOff ? Sharing::kProxyHeader
                                                                             : Sharing::kAnyone;
}

/// RFC 9110 §9.2.2. Only once, so that a request that crashes its backend does not get to visit them all.
bool Fetch::can_be_replayed() const { return repeatable_ && !replayed_ && request_.is_idempotent(); }

bool Fetch::must_not_race() const {
  const bool body_fits =
      !request_.has_body || request_.content_length.value_or(UINT64_MAX) <= kLongestKeptBody;
  if (body_fits && can_be_replayed()) return false;
  // A request that relies on what its connection has carried would fail for certain on a new one.
  return caller_.sharing != Sharing::kLogin ||
         (logs_connection_in(request_.headers) && !logins_->challenged());
}

void Fetch::try_next_server() {
  const auto logged_in_at = logins_ != nullptr ? logins_->find(balancer_->upstream()) : nullptr;
  if (!attempts_.next(*balancer_, logged_in_at.get())) {
    attempts_.note_exhausted(worker_, *balancer_);
    return handler_.on_fetch_failed(status_if_exhausted_);
  }
  caller_.sharing = sharing_needed(attempts_.pool() == logged_in_at);
  if (caller_.sharing == Sharing::kLogin) logins_->add(attempts_.pool());
  if (caller_.reuse == Reuse::kAny && must_not_race()) caller_.reuse = Reuse::kRecent;
  carrier_ = &attempts_.pool()->open(*this, caller_);
  carrier_->ready() ? on_connected() : handler_.on_fetch_progress();
}

void Fetch::on_connected() {
  sent_head_ = true;
  carrier_->send_head(request_);
  if (request_.has_body) send_kept();
  handler_.on_fetch_progress();
}

void Fetch::send_kept() {
  // Moved aside, since sending may come back to this object.
  Buffer body = std::move(kept_);
  if (!body.empty()) carrier_->send_body(body.bytes());
  if (trailers_ && active()) carrier_->send_end(*trailers_);
  if (body.size() > kLongestKeptBody) repeatable_ = false;
  if (repeatable_) kept_ = std::move(body);
}

void Fetch::send_body(Bytes data) {
  if (!active()) return;
  if (!passes_body()) return kept_.append(data);
  if (repeatable_ && kept_.size() + data.size() <= kLongestKeptBody) {
    kept_.append(data);
  } else {
    repeatable_ = false;
    kept_.clear();
  }
  carrier_->send_body(data);
}

void Fetch::send_end(const http::Headers& trailers) {
  trailers_ = trailers;
  if (passes_body()) carrier_->send_end(trailers);
}

void Fetch::switch_protocols() {
  switched_ = true;
  send_kept();
}

size_t Fetch::room() const { return sent_head_ ? carrier_->room() : 0; }

void Fetch::resume() {
  if (sent_head_ && !response_ended_) carrier_->resume();
}

std::optional<Duration> Fetch::time_since_delivery() const {
  return sent_head_ ? carrier_->time_since_delivery() : std::nullopt;
}

void Fetch::on_response(http::Response& response) {
  repeatable_ = false;
  if (request_.has_body) kept_.clear();
  if (caller_.sharing == Sharing::kLogin) logins_->note_answer(response.status);
  // A head proves that a suspect is back, but not that a server has stopped dying in its bodies.
  if (!attempts_.pool()->server().health->healthy()) attempts_.note_success();
  handler_.on_response(response);
}

void Fetch::on_response_end(const http::Headers& trailers) {
  response_ended_ = true;
  attempts_.note_success();
  handler_.on_response_end(trailers);
}

bool Fetch::may_retry(Fault fault) const {
  if (never_connected(fault)) return true;
  if (fault == Fault::kUnprocessed) return repeatable_ && refusals_ < kMostRefusals;
  return (fault == Fault::kStale || fault == Fault::kClosed) && can_be_replayed();
}

void Fetch::on_backend_error(const BackendError& reported) {
  if (response_ended_) {
    // Having answered, a backend is free not to hear the rest.
    stop();
    return handler_.on_fetch_progress();
  }
  BackendError error = reported;
  const bool hung_up = error.fault == Fault::kStale || error.fault == Fault::kClosed;
  if (hung_up && handler_.client_provoked_close()) error.blame = Blame::kClient;
  status_if_exhausted_ = error.fault == Fault::kConnectTimeout ? 504 : 502;
  if (!may_retry(error.fault)) {
    blame(error);
    return handler_.on_fetch_failed(status_if_exhausted_);
  }
  attempts_.note_failure(worker_, error, request_id_, true);
  stop();
  replayed_ |= hung_up;
  if (error.fault == Fault::kUnprocessed) ++refusals_;
  if (error.fault == Fault::kStale) caller_.reuse = Reuse::kNone;
  try_next_server();
}

void Fetch::blame(const BackendError& error) {
  attempts_.note_failure(worker_, error, request_id_, false);
  stop();
}

void Fetch::stop() {
  sent_head_ = false;
  attempts_.release();
  if (active()) std::exchange(carrier_, nullptr)->release();
}

}  // namespace twostep::proxy
