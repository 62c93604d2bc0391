#include "ingress/quic/http3_driver.h"

#include "ingress/quic/quic_client.h"
#include "quic/http3/stream.h"
#include "request/exchange.h"

namespace twostep::ingress {

using quic::Http3Error;

/// One stream and its exchange. It stays until both are over.
class Http3Driver::Call final : public net::Retirable,
                                public SetMember,
                                quic::Http3Stream::Handler,
                                request::Downstream {
 public:
  Call(Http3Driver& driver, int64_t id)
      : driver_(driver), stream_(driver.session_, *this, id), exchange_(driver.client_, *this) {
    if (driver_.exchanges_++ == 0) driver_.set_busy(true);
  }

  request::Exchange& exchange() { return exchange_; }

  /// What a stream holds that has outlasted its exchange.
  size_t leftover_bytes() const { return exchange_.done() ? exchange_.held_bytes() + held_bytes() : 0; }

 private:
  void on_body(Bytes data) override {
    exchange_.on_request_body(data);
    if (exchange_.request_room() != 0) resume();
  }

  void on_end(http::Headers& trailers) override { exchange_.on_request_end(trailers); }
  void on_refusal(const http::Refusal& refusal) override { exchange_.on_request_error(refusal); }
  void on_upload_cut() override { exchange_.on_request_cut(); }
  void on_sent() override { exchange_.on_client_drained(); }

  void on_cancelled() override {
    if (exchange_.done()) return;
    cancelled_ = true;
    exchange_.on_client_gone();
    count_done();
  }

  // The exchange may still be handing the last of the request to the backend.
  void on_closed() override {
    closed_ = true;
    driver_.last_close_ = now();
    if (exchange_.done()) retire();
  }

  void write_head(http::Response& response) override { stream_.send_response(response); }
  void write_body(Bytes data) override { stream_.send_body(data); }
  void write_end(http::Headers& trailers) override { stream_.send_end(trailers); }
  size_t response_room() const override { return stream_.room(); }
  bool admit_wide_window() override { return stream_.claim_wide_slot(); }
  bool sending() const override { return cancelled_ || stream_.sending(); }
  size_t held_bytes() const override { return stream_.held_bytes(); }
  void resume() override { stream_.release_window(); }
  std::optional<Duration> time_since_delivery() const override { return stream_.time_since_delivery(now()); }

  void on_exchange_done(Ending ending) override {
    count_done();
    if (closed_) return retire();
    if (ending == Ending::kAnswered) return stream_.stop_upload();
    stream_.reset(ending == Ending::kCut ? Http3Error::kInternal : Http3Error::kCancelled);
  }

  void count_done() {
    if (--driver_.exchanges_ == 0) driver_.set_busy(false);
  }

  Instant now() const { return driver_.client_.services().loop().now(); }
  void retire() { driver_.client_.services().loop().retire(driver_.calls_.remove(*this)); }

  Http3Driver& driver_;
  quic::Http3Stream stream_;
  request::Exchange exchange_;
  bool cancelled_ = false;  // So the rest of the response never went.
  bool closed_ = false;
};

Http3Driver::Http3Driver(QuicClient& client, quic::Connection& connection, size_t max_streams)
    : client_(client),
      connection_(connection),
      session_(*this, connection, max_streams),
      timeout_(client.services().loop(), [this] { on_timeout(); }),
      farewell_timer_(client.services().loop(),
                      [this] {
                        gone_away_ = true;
                        session_.go_away();
                      }),
      request_due_(connection.now() + std::min(client.timeouts().idle, client.timeouts().request_header)) {
  // A client that has only just connected gets to send its first requests before it is told to go.
  if (client_.draining()) farewell_timer_.start(kDrainGrace);
}

Http3Driver::~Http3Driver() = default;

void Http3Driver::schedule_send() { client_.schedule_send(); }
void Http3Driver::on_flood(std::string_view limit) { client_.note_refusal(limit); }
http::Limits Http3Driver::limits() const { return client_.frontend()->config().limits.http(); }
bool Http3Driver::short_of_memory() const { return client_.services().loop().short_of_memory(); }

void Http3Driver::on_request(int64_t id, http::Parsed<http::Request>&& request) {
  const bool has_room = client_.has_room_for_head(tally_before_input_);
  request::Exchange& exchange = calls_.add(std::make_unique<Call>(*this, id)).exchange();
  if (!has_room) return exchange.refuse_unread(http::Version::kHttp3);
  exchange.start(std::move(request), http::Version::kHttp3);
}

void Http3Driver::set_busy(bool busy) {
  client_.set_busy(busy);
  connection_.keep_alive(busy);
  request_due_.reset();
  if (busy) return;
  request_due_ = client_.services().loop().now() + client_.timeouts().idle;
  update_timeout();
}

void Http3Driver::send(Instant now) {
  session_.send(now);
  update_timeout();
}

// Pings and other control frames do not renew it: they are not progress.
void Http3Driver::update_timeout() {
  std::optional<Instant> due = request_due_;
  if (const auto began = session_.oldest_unfinished_head()) {
    // One head after another, each reset before its end, must not keep a connection for ever.
    due = std::min(*began, due.value_or(*began)) + client_.timeouts().request_header;
  } else if (gone_away_ && calls_.empty()) {
    // Some clients drop what they have not yet read when the connection closes.
    due = last_close_ + kDrainGrace;
  }
  if (!due) return timeout_.stop();
  timeout_.start(*due - client_.services().loop().now());
}

void Http3Driver::on_timeout() {
  say_goodbye();
  client_.schedule_send();
}

void Http3Driver::drain() {
  session_.begin_shutdown();
  farewell_timer_.start(kDrainGrace);
}

void Http3Driver::say_goodbye() {
  session_.go_away();
  session_.send(client_.services().loop().now());
  connection_.close(static_cast<uint64_t>(Http3Error::kNone));
}

void Http3Driver::end_exchanges(request::Outcome outcome) {
  timeout_.stop();
  farewell_timer_.stop();
  for (Call* call : calls_.list()) call->exchange().on_client_gone(outcome);
}

size_t Http3Driver::held_bytes() const {
  size_t bytes = session_.held_bytes();
  for (const Call* call : calls_.list()) bytes += call->leftover_bytes();
  return bytes;
}

}  // namespace twostep::ingress
