#include "ingress/http2_driver.h"

#include <algorithm>

#include "http/http2_stream.h"
#include "request/exchange.h"

namespace twostep::ingress {

using http::Http2Error;

namespace {

// How long, and for how many more bytes, an upload may go on after its answer.
constexpr Duration kUploadLinger = std::chrono::seconds(1);
constexpr size_t kMostDiscardedUpload = 16 << 20;

}  // namespace

/// One stream and its exchange. It stays until both are over.
class Http2Driver::Call final : public net::Retirable,
                                public SetMember,
                                http::Http2Stream::Handler,
                                request::Downstream {
 public:
  Call(Http2Driver& driver, int32_t id)
      : driver_(driver), stream_(driver.session(), *this, id), exchange_(driver.client_, *this) {
    if (driver_.exchanges_++ == 0) driver_.client_.set_busy(true);
  }

  request::Exchange& exchange() { return exchange_; }

  /// What a stream holds that has outlasted its exchange.
  size_t leftover_bytes() const { return exchange_.done() ? exchange_.held_bytes() + held_bytes() : 0; }

  void start(http::Parsed<http::Request>&& request) {
    // Some clients end a request that has no body with an empty DATA frame. Backends refuse a chunked GET, so
    // this waits for the rest of the input at hand.
    if (request && request->has_body && !request->content_length) {
      phase_ = Phase::kHeld;
      held_ = std::make_unique<http::Request>(std::move(*request));
      return driver_.held_.push_back(this);
    }
    begin_exchange(std::move(request));
  }

  void refuse_for_overload() {
    phase_ = Phase::kExchanging;
    exchange_.refuse_unread(http::Version::kHttp2);
  }

  void stop_holding() {
    if (phase_ == Phase::kHeld) begin_exchange(std::move(*std::exchange(held_, nullptr)));
  }

  void stop_lingering() {
    if (phase_ != Phase::kLingering) return;
    phase_ = Phase::kOver;
    linger_timer_->stop();
    std::erase(driver_.lingering_, this);
    stream_.reset(Http2Error::kNone);
  }

  void on_end_of_input() {
    if (!stream_.received_end()) exchange_.on_request_cut();
    stop_lingering();
  }

 private:
  enum class Phase : uint8_t {
    kNew,
    kHeld,  // It is not yet known whether the request has a body.
    kExchanging,
    kLingering,  // The answer has gone, and the rest of the upload is discarded.
    kOver,
  };

  void begin_exchange(http::Parsed<http::Request>&& request) {
    phase_ = Phase::kExchanging;
    exchange_.start(std::move(request), http::Version::kHttp2);
  }

  /// RFC 9113 §8.1 lets a server stop an upload with RST_STREAM(NO_ERROR) once it has answered. curl 7.88
  /// drops an answer that arrives together with that frame, so the frame waits.
  void linger() {
    phase_ = Phase::kLingering;
    linger_timer_ =
        std::make_unique<net::Timer>(driver_.client_.services().loop(), [this] { stop_lingering(); });
    linger_timer_->start(kUploadLinger);
    stream_.release_window();
    driver_.add_lingering(*this);
  }

  void discard(Bytes data) {
    discarded_ += data.size();
    if (discarded_ > kMostDiscardedUpload) return stop_lingering();
    stream_.release_window();
  }

  void on_body(Bytes data) override {
    if (phase_ == Phase::kLingering) return discard(data);
    stop_holding();
    exchange_.on_request_body(data);
    if (exchange_.request_room() != 0) resume();
  }

  void on_end(http::Headers& trailers) override {
    if (phase_ == Phase::kHeld) held_->has_body = !trailers.empty();
    stop_holding();
    exchange_.on_request_end(trailers);
  }

  void on_upload_abandoned() override {
    upload_abandoned_ = true;
    stop_lingering();
  }

  void on_refusal(const http::Refusal& refusal) override {
    if (phase_ == Phase::kNew) return begin_exchange(tl::unexpected(refusal));
    stop_holding();
    exchange_.on_request_error(refusal);
  }

  void on_sent() override { exchange_.on_client_drained(); }

  void on_closed(Http2Error error) override {
    stop_holding();
    stop_lingering();
    closed_ = true;
    if (exchange_.done()) return retire();
    // After a clean end, the exchange may still be handing the last of the request to the backend.
    if (error == Http2Error::kNone && stream_.sent_end() && stream_.received_end()) return;
    exchange_.on_client_gone();
    on_exchange_done(Ending::kCut);
  }

  void write_head(http::Response& response) override { stream_.send_response(response); }
  void write_body(Bytes data) override { stream_.send_body(data); }
  void write_end(http::Headers& trailers) override { stream_.send_end(trailers); }
  size_t response_room() const override { return stream_.room(); }
  bool admit_wide_window() override { return phase_ == Phase::kExchanging && stream_.claim_wide_slot(); }
  bool sending() const override { return !stream_.sent_end() && !stream_.is_reset(); }
  size_t held_bytes() const override { return stream_.held_bytes(); }
  void resume() override { stream_.release_window(); }
  std::optional<Duration> time_since_delivery() const override {
    return driver_.time_since_congested_delivery();
  }

  void on_exchange_done(Ending ending) override {
    phase_ = Phase::kOver;
    if (--driver_.exchanges_ == 0) driver_.client_.set_busy(false);
    driver_.schedule_send();
    if (closed_) return retire();
    if (ending != Ending::kAnswered) {
      stream_.reset(ending == Ending::kCut ? Http2Error::kInternal : Http2Error::kCancel);
    } else if (upload_abandoned_) {
      stream_.reset(Http2Error::kNone);
    } else if (stream_.is_open() && !stream_.received_end()) {
      linger();
    }
  }

  void retire() { driver_.client_.services().loop().retire(driver_.calls_.remove(*this)); }

  Http2Driver& driver_;
  http::Http2Stream stream_;
  request::Exchange exchange_;
  std::unique_ptr<http::Request> held_;
  std::unique_ptr<net::Timer> linger_timer_;
  size_t discarded_ = 0;
  Phase phase_ = Phase::kNew;
  bool upload_abandoned_ = false;
  bool closed_ = false;
};

Http2Driver::Http2Driver(Client& client)
    : net::Http2Link(client.stream(), http::Http2Session::Role::kServer,
                     client.frontend()->config().limits.http(), client.frontend()->config().limits.streams),
      client_(client),
      farewell_timer_(client.services().loop(), [this] { on_farewell_timer(); }),
      memory_(session().held_bytes()) {
  client_.timer().start(std::min(client.timeouts().idle, client.timeouts().request_header));
  schedule_send();
  // A client that has only just connected gets to send its first requests before it is told to go.
  if (client_.draining()) farewell_timer_.start(kDrainGrace);
}

Http2Driver::~Http2Driver() = default;

void Http2Driver::on_input() {
  session().set_limits(client_.frontend()->config().limits.http());  // A reload may have changed them.
  tally_before_input_ = memory_tally.total();
  receive();
  for (Call* call : std::exchange(held_, {})) call->stop_holding();
  if (client_.stream().input_ended()) on_end_of_input();
}

void Http2Driver::on_end_of_input() {
  for (Call* call : calls_.list()) call->on_end_of_input();
  // The client may have half-closed, or be gone. Only a write that fails tells which.
  session().go_away();
  farewell_timer_.start(std::chrono::milliseconds(100));
}

void Http2Driver::on_request(int32_t id, http::Parsed<http::Request>&& request) {
  if (!client_.has_room_for_head(tally_before_input_)) return add_call(id).refuse_for_overload();
  add_call(id).start(std::move(request));
}

// The call is only there to log and count it.
void Http2Driver::on_malformed_request(int32_t id) { add_call(id); }

Http2Driver::Call& Http2Driver::add_call(int32_t id) {
  wait_ = Wait::kNothing;
  client_.timer().stop();
  served_ = true;
  return calls_.add(std::make_unique<Call>(*this, id));
}

void Http2Driver::add_lingering(Call& call) {
  // They count against the client's streams, so half of those stay free of them.
  const size_t most = client_.frontend()->config().limits.streams / 2;
  if (!lingering_.empty() && lingering_.size() >= most) lingering_.front()->stop_lingering();
  lingering_.push_back(&call);
}

void Http2Driver::send_frames() {
  if (closed_) return;
  if (client_.draining() && served_ && !warned_) on_drain();
  session().send();
  memory_.set(session().held_bytes());
  if (const auto& violation = session().violation()) {
    if (!violation->limit.empty()) client_.note_refusal(violation->limit);
    client_.log_violation(fmt::format("HTTP/2: {}", violation->why));
    return close();
  }
  session().finished() && exchanges_ == 0 ? close() : update_wait();
}

void Http2Driver::update_wait() {
  // Pings and other control frames do not renew the timer: they are not progress.
  const Wait wait = session().reading_head() ? Wait::kRestOfHead
                    : exchanges_ == 0        ? Wait::kRequest
                                             : Wait::kNothing;
  if (std::exchange(wait_, wait) == wait) return;
  if (wait == Wait::kNothing) return client_.timer().stop();
  client_.timer().start(wait == Wait::kRequest ? client_.timeouts().idle : client_.timeouts().request_header);
}

void Http2Driver::on_drained() {
  schedule_send();
  for (Call* call : calls_.list()) call->exchange().resume_response();
}

void Http2Driver::on_drain() {
  farewell_timer_.start(kDrainGrace);
  if (!served_) return;
  warned_ = true;
  session().begin_shutdown();
}

void Http2Driver::on_farewell_timer() {
  session().go_away();
  if (!client_.stream().input_ended()) return;
  session().ping();
  farewell_timer_.start(kDrainGrace);
}

void Http2Driver::on_timeout() { say_goodbye_and_close(request::Outcome::kClientLeft); }

void Http2Driver::add_to(overload::Holding& holding) const {
  if (wait_ == Wait::kRestOfHead) holding.use = overload::Use::kWorking;
  holding.bytes += memory_.bytes();
  for (const Call* call : calls_.list()) holding.bytes += call->leftover_bytes();
}

void Http2Driver::give_way() { say_goodbye_and_close(request::Outcome::kOverload); }

void Http2Driver::say_goodbye_and_close(request::Outcome outcome) {
  session().go_away();
  session().send();
  close(outcome);
}

void Http2Driver::on_failure(const net::Stream::Failure& failure) {
  client_.log_failure(failure);
  close();
}

void Http2Driver::close(request::Outcome outcome) {
  closed_ = true;
  farewell_timer_.stop();
  for (Call* call : calls_.list()) call->exchange().on_client_gone(outcome);
  client_.close(net::Ending::kClean);
}

}  // namespace twostep::ingress
