#include "upstream/fetch.h"

#include "http/syntax.h"
#include "upstream/affinity_cookie.h"

namespace twostep::upstream {
namespace {

// A longer body is streamed and forgotten, and so is sent only once.
constexpr size_t kLongestKeptBody = 64 << 10;

constexpr uint8_t kMostUnprocessed = 3;

bool hung_up(Fault fault) { return fault == Fault::kStale || fault == Fault::kClosed; }

}  // namespace

void Fetch::start(const net::Peer& peer, Logins* logins, std::optional<IpAddress> address,
                  Duration connect_timeout) {
  logins_ = logins;
  caller_ = {
      .peer = &peer, .address = address, .connect_timeout = connect_timeout, .uploads = request_.has_body};
  advance();
}

void Fetch::follow_affinity(const std::optional<IpAddress>& client) {
  const config::Affinity& affinity = *attempts_.settings().affinity;
  switch (affinity.by) {
    case config::Affinity::By::kAddress:
      if (client) attempts_.identify_client(ClientKey::of(*client));
      break;
    case config::Affinity::By::kHeader:
      if (const auto value = request_.headers.find(affinity.name); value && !value->empty())
        attempts_.identify_client(ClientKey::of(*value));
      break;
    case config::Affinity::By::kCookie:
      sets_cookie_ = true;
      if (const auto key = read_affinity_cookie(attempts_.settings(), request_.headers))
        attempts_.identify_client(*key);
      break;
  }
}

void Fetch::update_cookie(http::Response& response) const {
  if (response.is_interim()) return;
  if (const auto key = attempts_.new_cookie())
    set_affinity_cookie(attempts_.settings(), *key, request_.headers, response.headers);
}

Sharing Fetch::sharing_needed(bool has_logged_in) const {
  if (has_logged_in) return Sharing::kLogin;
  if (logs_connection_in(request_.headers)) return logins_ != nullptr ? Sharing::kLogin : Sharing::kSingleUse;
  return attempts_.pool()->settings()->proxy_protocol != config::ProxyProtocol::kOff ? Sharing::kProxyHeader
                                                                                     : Sharing::kAnyone;
}

/// RFC 9110 §9.2.2. Only once, so that a request that crashes its backend does not get to visit them all.
bool Fetch::can_be_replayed() const { return replay_ == Replay::kPossible && request_.is_idempotent(); }

bool Fetch::must_not_race() const {
  const bool body_fits =
      !request_.has_body || request_.content_length.value_or(UINT64_MAX) <= kLongestKeptBody;
  if (body_fits && can_be_replayed()) return false;
  // A request that relies on what its connection has carried would fail for certain on a new one.
  return caller_.sharing != Sharing::kLogin ||
         (logs_connection_in(request_.headers) && !logins_->challenged());
}

std::optional<Holdup> Fetch::choose_server() {
  const auto logged_in_at = logins_ != nullptr ? logins_->find(attempts_.settings()) : nullptr;
  if (const auto holdup = attempts_.next(logged_in_at.get())) return holdup;
  caller_.sharing = sharing_needed(attempts_.pool() == logged_in_at);
  if (caller_.sharing == Sharing::kLogin) logins_->add(attempts_.pool());
  if (caller_.reuse == Reuse::kAny && must_not_race()) caller_.reuse = Reuse::kRecent;
  return std::nullopt;
}

/// Gets a server if it has none, and a carrier there.
void Fetch::advance() {
  state_ = State::kConnecting;
  if (const auto holdup = attempts_.has_server() ? std::nullopt : choose_server()) return on_holdup(*holdup);
  carrier_ = attempts_.pool()->lend(*this, caller_);
  if (carrier_ != nullptr) {
    attempts_.stop_waiting();
  } else if (auto permit = attempts_.take_permit()) {
    carrier_ = &attempts_.pool()->open(*this, caller_, std::move(*permit));
  } else {
    return on_holdup(permit.error());
  }
  if (carrier_->ready()) return on_connected();
  handler_.on_progress();
}

void Fetch::on_holdup(Holdup holdup) {
  if (holdup == Holdup::kWait) return handler_.on_progress();
  stop();
  if (holdup == Holdup::kOverload) return handler_.on_overload();
  handler_.on_failure(status_if_exhausted_);
}

void Fetch::on_woken() {
  if (attempts_.in_queue() && handler_.drop_if_client_left()) return;
  advance();
}

void Fetch::on_connected() {
  state_ = State::kConnected;
  carrier_->send_head(request_);
  if (request_.has_body) send_kept();
  handler_.on_progress();
}

void Fetch::send_kept() {
  if (!kept_.empty()) carrier_->send_body(kept_.bytes());
  if (trailers_) carrier_->send_end(*trailers_);
  if (kept_.size() > kLongestKeptBody) replay_ = Replay::kImpossible;
  if (replay_ == Replay::kImpossible) kept_.clear();
}

void Fetch::send_body(Bytes data) {
  if (!passes_body()) return kept_.append(data);
  if (replay_ != Replay::kImpossible && kept_.size() + data.size() <= kLongestKeptBody) {
    kept_.append(data);
  } else {
    replay_ = Replay::kImpossible;
    kept_.clear();
  }
  carrier_->send_body(data);
}

void Fetch::send_end(const http::Headers& trailers) {
  trailers_ = trailers;
  if (passes_body()) carrier_->send_end(trailers);
}

size_t Fetch::room() const { return state_ == State::kConnected ? carrier_->room() : 0; }

void Fetch::resume() {
  if (state_ == State::kConnected && !response_ended_) carrier_->resume();
}

std::optional<Duration> Fetch::time_since_delivery() const {
  return state_ == State::kConnected ? carrier_->time_since_delivery() : std::nullopt;
}

/// RFC 9110 §7.8. Returns what is wrong, if the backend's answer does not fit the request's upgrade.
std::optional<std::string_view> Fetch::check_switch(http::Response& response) const {
  if (response.status != http::kSwitchingProtocols) {
    // To a CONNECT, any success would mean that the WebSocket is open.
    if (request_.is_extended_connect() && response.status / 100 == 2) {
      return "answered a WebSocket request without switching";
    }
    return std::nullopt;
  }
  std::string_view chosen = response.upgrade;
  if (request_.upgrade.empty() || !http::list_contains(request_.upgrade, http::take_element(chosen))) {
    return "switched to a protocol that was not asked for";
  }
  if (request_.is_extended_connect()) response.headers.remove("sec-websocket-accept");
  return std::nullopt;
}

void Fetch::write_head(http::Response& response) {
  replay_ = Replay::kImpossible;
  if (request_.has_body) kept_.clear();
  if (caller_.sharing == Sharing::kLogin) logins_->note_answer(response.status);
  // A head proves that a newcomer or a suspect works, but not that a server has stopped dying in its bodies.
  if (!attempts_.pool()->server().health->proven()) attempts_.note_success();
  if (const auto problem = check_switch(response)) {
    blame({Fault::kUpgrade, std::string(*problem)});
    return handler_.on_failure(502);
  }
  switched_ = response.status == http::kSwitchingProtocols;
  if (sets_cookie_) update_cookie(response);
  handler_.write_head(response);
  if (!switched_ || state_ != State::kConnected) return;
  send_kept();
  handler_.on_progress();
}

void Fetch::write_end(http::Headers& trailers) {
  response_ended_ = true;
  attempts_.note_success();
  handler_.write_end(trailers);
}

bool Fetch::may_retry(Fault fault) const {
  if (never_connected(fault)) return true;
  if (fault == Fault::kUnprocessed) return replay_ != Replay::kImpossible && unprocessed_ < kMostUnprocessed;
  return hung_up(fault) && can_be_replayed();
}

void Fetch::on_backend_error(const BackendError& reported) {
  if (response_ended_) {
    // Having answered, a backend is free not to hear the rest.
    stop();
    return handler_.on_progress();
  }
  BackendError error = reported;
  if (hung_up(error.fault) && handler_.client_provoked_close()) error.blame = Blame::kClient;
  status_if_exhausted_ = error.fault == Fault::kConnectTimeout ? 504 : 502;
  if (!may_retry(error.fault)) {
    blame(error);
    return handler_.on_failure(status_if_exhausted_);
  }
  attempts_.note_failure(error, request_id_, /*will_retry=*/true);
  release_carrier();
  if (hung_up(error.fault)) replay_ = Replay::kOnlyIfUnprocessed;
  if (error.fault == Fault::kUnprocessed) ++unprocessed_;
  if (error.fault == Fault::kStale) caller_.reuse = Reuse::kNone;
  advance();
}

void Fetch::blame(const BackendError& error) {
  attempts_.note_failure(error, request_id_, /*will_retry=*/false);
  stop();
}

void Fetch::release_carrier() {
  if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->release();
}

void Fetch::stop() {
  if (std::exchange(state_, State::kStopped) == State::kStopped) return;
  release_carrier();  // First, so that whoever gets the seat finds the connection free.
  attempts_.release();
  kept_.clear();
}

void Fetch::give_way() {
  if (carrier_ != nullptr) carrier_->prepare_to_give_way();
  stop();
}

void Fetch::add_to(overload::Holding& holding) const {
  holding.bytes += kept_.capacity() + (trailers_ ? trailers_->held_bytes() : 0);
  attempts_.add_to(holding);
  if (carrier_ != nullptr) carrier_->add_to(holding);
}

}  // namespace twostep::upstream
