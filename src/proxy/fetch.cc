#include "proxy/fetch.h"

#include "proxy/worker.h"

namespace twostep::proxy {
namespace {

// A longer body is streamed and forgotten, and so is sent only once.
constexpr size_t kLongestKeptBody = 64 << 10;

// A request that crashes its backend should not get to visit them all.
constexpr uint8_t kMostResends = 3;

}  // namespace

void Fetch::start(Pool& pool, const Caller& caller) {
  pool_ = &pool;
  caller_ = caller;
  try_next_server();
}

void Fetch::try_next_server() {
  if (!selection_.next(*pool_)) {
    selection_.note_exhausted(worker_, *pool_);
    return listener_.on_fetch_failed(status_if_exhausted_);
  }
  carrier_ = &selection_.backend()->open(*this, caller_);
  carrier_->ready() ? on_connected() : listener_.on_fetch_progress();
}

void Fetch::on_connected() {
  sent_head_ = true;
  carrier_->send_head(request_);
  if (request_.has_body) send_kept();
  listener_.on_fetch_progress();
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
  // A head proves that a suspect is back, but not that a server has stopped dying in its bodies.
  if (!selection_.backend()->server().health->healthy()) selection_.note_success();
  listener_.on_response(response);
}

void Fetch::on_response_end(const http::Headers& trailers) {
  response_ended_ = true;
  selection_.note_success();
  listener_.on_response_end(trailers);
}

bool Fetch::may_retry(Fault fault) const {
  if (never_connected(fault)) return true;
  if (!repeatable_ || resends_ == kMostResends) return false;
  // RFC 9110 §9.2.2
  return fault == Fault::kUnprocessed ||
         ((fault == Fault::kStale || fault == Fault::kClosed) && request_.is_idempotent());
}

void Fetch::on_backend_error(const BackendError& error) {
  if (response_ended_) {
    // Having answered, a backend is free not to hear the rest.
    stop();
    return listener_.on_fetch_progress();
  }
  status_if_exhausted_ = error.fault == Fault::kConnectTimeout ? 504 : 502;
  if (!may_retry(error.fault)) {
    blame(error);
    return listener_.on_fetch_failed(status_if_exhausted_);
  }
  selection_.note_failure(worker_, error, request_id_, true);
  stop();
  if (!never_connected(error.fault)) ++resends_;
  if (error.fault == Fault::kStale) caller_.fresh = true;
  try_next_server();
}

void Fetch::blame(const BackendError& error) {
  selection_.note_failure(worker_, error, request_id_, false);
  stop();
}

void Fetch::stop() {
  sent_head_ = false;
  selection_.release();
  if (active()) std::exchange(carrier_, nullptr)->release();
}

}  // namespace twostep::proxy
