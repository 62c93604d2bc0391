#include "ingress/http1_driver.h"

#include <algorithm>

#include "net/http1_output.h"
#include "request/exchange.h"

namespace twostep::ingress {
namespace {

// Enough for a head and the start of a body, and the most that is read ahead of a response.
constexpr size_t kHeadRead = 32 << 10;

// A connection that has been quiet for this long will probably stay so for a while.
constexpr Duration kRestAfter = std::chrono::milliseconds(250);

}  // namespace

/// The state of one request and its response.
struct Http1Driver::Turn final : net::Retirable {
  Turn(Client& client, request::Downstream& downstream) : exchange(client, downstream) {}

  request::Exchange exchange;
  http::BodyDecoder body;
  http::Version version = http::Version::kHttp11;
  http::Framing response_framing = http::Framing::kLength;
  bool reading_body = false;
  bool keep_alive = false;
};

Http1Driver::Http1Driver(Client& client) : client_(client) {
  await_request(std::min(client.timeouts().idle, client.timeouts().request_header));
}

Http1Driver::~Http1Driver() = default;

void Http1Driver::await_request(Duration patience) {
  if (client_.draining()) patience = std::min(patience, kDrainGrace);
  patience_after_rest_ = patience - std::min(patience, kRestAfter);
  client_.timer().start(patience - patience_after_rest_);
}

void Http1Driver::on_drain() {
  if (!turn_ && !in_head_) await_request(kDrainGrace);
}

void Http1Driver::add_to(overload::Holding& holding) const {
  if (in_head_) holding.use = overload::Use::kWorking;
  if (turn_) holding.bytes -= held_bytes();  // The exchange answers for them.
}

void Http1Driver::give_way() {
  if (turn_) turn_->exchange.on_client_gone(request::Outcome::kOverload);
  client_.close(turn_ ? net::Ending::kCut : net::Ending::kQuiet);
}

size_t Http1Driver::input_room() {
  if (turn_ && turn_->reading_body) return turn_->exchange.request_room();
  // Reading on while a request is served is how a reset gets noticed.
  const bool busy = turn_ || client_.stream().congested();
  return busy && !client_.stream().input().empty() ? 0 : kHeadRead;
}

void Http1Driver::on_input() {
  if (!turn_) read_head();
  if (turn_ && turn_->reading_body) read_body();
}

void Http1Driver::read_head() {
  net::Stream& stream = client_.stream();
  if (stream.congested()) return;  // Answers must not pile up for a client that only sends.
  Buffer& input = stream.input();
  while (as_text(input.bytes()).starts_with("\r\n")) input.consume(2);  // RFC 9112 §2.2
  if (input.empty()) {
    if (stream.input_ended()) client_.close(net::Ending::kClean);
    return;
  }

  const http::Limits limits = client_.frontend()->config().limits.http();
  const auto size = scanner_.find_end(as_text(input.bytes()), limits);
  if (!size) return begin(tl::unexpected(size.error()));
  if (*size != 0) {
    auto request = http::parse_request(as_text(input.bytes().first(*size)), limits);
    input.consume(*size);
    return begin(std::move(request));
  }
  if (stream.input_ended()) return begin(http::refuse("the request ended within its head"));
  // 22 opens a TLS handshake, and no line end will follow.
  if (input.bytes().front() == 22) return begin(http::refuse("this port does not speak TLS"));
  if (!std::exchange(in_head_, true)) client_.timer().start(client_.timeouts().request_header);
}

void Http1Driver::begin(http::Parsed<http::Request> request) {
  in_head_ = false;
  client_.timer().stop();
  client_.set_busy(true);
  turn_ = std::make_unique<Turn>(client_, static_cast<request::Downstream&>(*this));
  if (request) {
    turn_->body = http::BodyDecoder(*request);
    turn_->version = request->version;
    turn_->reading_body = request->has_body;
    turn_->keep_alive = request->keep_alive;
  }
  turn_->exchange.start(std::move(request), http::Version::kHttp11);
}

void Http1Driver::read_body() {
  Turn& turn = *turn_;
  net::Stream& stream = client_.stream();
  const http::Limits limits = client_.frontend()->config().limits.http();
  while (!turn.body.done()) {
    const auto step = turn.body.next(stream.input().bytes(), limits);
    if (!step) return turn.exchange.on_request_error(step.error());
    if (step->consumed == 0) break;
    if (!step->data.empty()) turn.exchange.on_request_body(step->data);
    stream.input().consume(step->consumed);
    if (turn.exchange.done()) return;
  }
  if (turn.body.done() || (stream.input_ended() && turn.body.ends_with_connection())) {
    turn.reading_body = false;
    turn.exchange.on_request_end(turn.body.trailers());
  } else if (stream.input_ended()) {
    turn.exchange.on_request_cut();
  }
}

void Http1Driver::write_head(http::Response& response) {
  Turn& turn = *turn_;
  if (response.status == http::kSwitchingProtocols) {
    turn.body = {};
    turn.reading_body = true;
  }
  if (!response.is_interim()) turn.keep_alive &= response.keep_alive && !client_.draining();
  Buffer head;
  turn.response_framing = http::write_response(response, turn.version, turn.keep_alive, head);
  client_.stream().write(head.bytes());
}

void Http1Driver::write_body(Bytes data) { net::write_body(client_.stream(), turn_->response_framing, data); }

void Http1Driver::write_end(http::Headers& trailers) {
  net::end_body(client_.stream(), turn_->response_framing, trailers);
}

size_t Http1Driver::response_room() const { return client_.stream().output_room(); }

bool Http1Driver::needs_request_end() const { return turn_->keep_alive && turn_->reading_body; }

std::optional<Duration> Http1Driver::time_since_delivery() const {
  return client_.stream().time_since_delivery();
}

void Http1Driver::on_exchange_done(Ending ending) {
  const Turn& turn = *turn_;
  client_.services().loop().retire(std::move(turn_));
  if (ending == Ending::kStalled) return client_.abort();
  if (ending == Ending::kCut && turn.response_framing == http::Framing::kUntilClose) {
    return client_.close(net::Ending::kCut);
  }
  // With a length or chunks, the missing end shows the cut.
  if (ending == Ending::kCut || !turn.keep_alive || turn.reading_body)
    return client_.close(net::Ending::kClean);
  client_.set_busy(false);
  await_request(client_.timeouts().idle);
  client_.stream().resume_reading();
}

void Http1Driver::on_drained() {
  turn_ ? turn_->exchange.on_client_drained() : client_.stream().resume_reading();
}

void Http1Driver::on_failure(const net::Stream::Failure& failure) {
  if (turn_) turn_->exchange.on_client_gone();
  client_.log_failure(failure);
  client_.finish();
}

void Http1Driver::on_timeout() {
  if (in_head_) return begin(http::refuse("the head took too long", 408));
  if (patience_after_rest_ != Duration{}) {
    client_.stream().rest();
    return client_.timer().start(std::exchange(patience_after_rest_, {}));
  }
  client_.close(client_.stream().input().empty() ? net::Ending::kQuiet : net::Ending::kClean);
}

}  // namespace twostep::ingress
