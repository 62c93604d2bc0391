#include "upstream/http1_connection.h"

#include "net/http1_output.h"

namespace twostep::upstream {

Carrier& Http1Connection::lend(Carrier::Handler& handler, const Caller&) {
  set_available(false);
  set_idle(false);
  handler_ = &handler;
  turn_ = {};
  return *this;
}

void Http1Connection::send_head(const http::Request& request) {
  Buffer head;
  turn_.request_framing = http::write_request(request, head);
  turn_.answers_head = request.is_head();
  turn_.request_done = !request.has_body;
  stream().write(head.bytes());
}

void Http1Connection::send_body(Bytes data) { net::write_body(stream(), turn_.request_framing, data); }

void Http1Connection::send_end(const http::Headers& trailers) {
  turn_.request_done = true;
  net::end_body(stream(), turn_.request_framing, trailers);
  stream().flush();  // So that `room` tells whether it has all gone.
}

size_t Http1Connection::room() const { return stream().output_room(); }

std::optional<Duration> Http1Connection::time_since_delivery() const {
  return stream().time_since_delivery();
}

void Http1Connection::release() {
  handler_ = nullptr;
  if (!stream().is_open()) return;
  if (!turn_.request_done || !turn_.response_done || stream().congested()) {
    // In a tunnel, only a reset tells the backend that the client did not finish.
    if (turn_.switched || turn_.giving_way || must_spare_port()) stream().abort();
    return close();
  }
  // Bytes beyond the response would be taken for the answer to somebody else's request.
  if (!turn_.keep_alive || !stream().input().empty() || stream().input_ended() || stream().write_failed()) {
    return close();
  }
  reused_ = true;
  set_available(true);
  set_idle(true);
  stream().resume_reading();
}

void Http1Connection::on_lost(const BackendError& error) {
  if (handler_ == nullptr) return;
  handler_->on_backend_error(reused_ && !turn_.heard ? error.on_reuse() : error);
}

size_t Http1Connection::input_room() {
  if (handler_ == nullptr || turn_.response_done) return 1;
  const size_t room = handler_->response_room();
  if (room == 0) note_maybe_quiet();
  return room;
}

void Http1Connection::on_drained() {
  if (handler_ != nullptr) handler_->on_backend_drained();
}

void Http1Connection::on_input() {
  if (handler_ == nullptr || turn_.response_done) {
    const bool has_news = !stream().input().empty() || stream().input_ended();
    const bool tunnel_half_closed = turn_.switched && handler_ != nullptr;
    if (has_news && !tunnel_half_closed) lose({Fault::kClosed, "closed after its response"});
    return;
  }
  turn_.heard |= !stream().input().empty();
  while (turn_.in_body ? read_body() : read_head()) {
    if (handler_ == nullptr) return;
    if (turn_.in_body && turn_.body.done()) return end_response();
  }
  if (handler_ != nullptr && stream().input_ended()) on_end_of_input();
}

bool Http1Connection::read_head() {
  Buffer& input = stream().input();
  const std::string_view text = as_text(input.bytes());
  const auto size = turn_.scanner.find_response_end(text, limits());
  if (size && *size == 0) return false;
  auto response = size.and_then(
      [&](size_t end) { return http::parse_response(text.substr(0, end), turn_.answers_head, limits()); });
  if (!response) {
    lose({Fault::kMalformed, response.error().describe()});
    return false;
  }
  input.consume(*size);
  turn_.keep_alive &= response->keep_alive;

  if (response->status == http::kSwitchingProtocols) {
    turn_.switched = turn_.in_body = true;
    turn_.request_done = turn_.keep_alive = false;
    turn_.request_framing = http::Framing::kUntilClose;
  } else if (!response->is_interim()) {
    turn_.in_body = true;
    turn_.body = http::BodyDecoder(*response);
  }
  handler_->write_head(*response);
  return true;
}

bool Http1Connection::read_body() {
  const auto step = turn_.body.next(stream().input().bytes(), limits());
  if (!step) {
    lose({Fault::kMalformed, step.error().describe()});
    return false;
  }
  if (!step->data.empty()) handler_->write_body(step->data);
  stream().input().consume(step->consumed);
  return step->consumed != 0;
}

void Http1Connection::on_end_of_input() {
  if (!turn_.in_body) return lose({Fault::kClosed, "closed before it answered"});
  if (!turn_.body.ends_with_connection()) return lose({Fault::kClosed, "closed in the middle of the body"});
  // RFC 9112 §9.8
  if (stream().input_end_unproven() && !turn_.switched) {
    return lose({Fault::kClosed,
                 "ended a body of unknown length without close_notify; if it always does, give the upstream "
                 "tls.require_close_notify: false"});
  }
  end_response();
}

void Http1Connection::end_response() {
  turn_.response_done = true;
  turn_.keep_alive &= !turn_.body.was_odd();
  handler_->write_end(turn_.body.trailers());
  if (handler_ != nullptr && stream().write_failed()) lose({Fault::kClosed, "closed after its response"});
}

}  // namespace twostep::upstream
