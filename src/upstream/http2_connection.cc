#include "upstream/http2_connection.h"

#include "http/http2_stream.h"
#include "overload/resource.h"

namespace twostep::upstream {

using http::Http2Error;

namespace {

constexpr Duration kPatienceInDoubt = std::chrono::seconds(1);

}  // namespace

/// One request on the connection. It stays after its release, until the stream has closed.
class Http2Connection::Call final : public net::Retirable,
                                    public SetMember,
                                    public Carrier,
                                    http::Http2Stream::Handler {
 public:
  Call(Http2Connection& connection, Carrier::Handler& handler, const Caller& caller)
      : connection_(connection),
        handler_(&handler),
        uploader_(caller.uploads && caller.address ? std::optional(overload::subscriber_of(*caller.address))
                                                   : std::nullopt),
        stream_(connection.session(), *this) {}

  /// Requests that share a connection may differ in how long they wait for it.
  void await_connection(Duration timeout) {
    connect_timer_ = std::make_unique<net::Timer>(connection_.stream().loop(), [this] {
      connection_.stop_lending();  // Or newcomers would keep a stuck attempt going for ever.
      report(BackendError::connect_timeout());
    });
    connect_timer_->start(timeout);
  }

  void notify_connected() {
    connect_timer_.reset();
    if (handler_ != nullptr && !sent_head_) handler_->on_connected();
  }

  void notify_silence() {
    if (!sent_head_) report({Fault::kUnprocessed, "has gone silent"});
  }

  void notify_drained() {
    if (handler_ != nullptr && stream_.has_begun()) handler_->on_backend_drained();
  }

  void notify_lost(const BackendError& error) {
    over_ = true;
    if (connection_.ready() && !sent_head_) return report({Fault::kUnprocessed, error.text});
    report(reused_ && !heard_ ? error.on_reuse() : error);
  }

  /// Fails a request that the connection turned out not to take.
  void check_begun() {
    if (turned_away_ && !over_) on_closed(Http2Error::kRefused);
  }

 private:
  bool ready() const override { return connection_.takes_requests_now(); }

  void send_head(const http::Request& request) override {
    sent_head_ = true;
    reused_ = connection_.answered_;
    reads_at_start_ = connection_.reads_;
    request_done_ = !request.has_body;
    turned_away_ = !stream_.send_request(request, connection_.settings().tls ? "https" : "http", uploader_);
    connection_.turned_away_ |= turned_away_;
  }

  void send_body(Bytes data) override { stream_.send_body(data); }

  void send_end(const http::Headers& trailers) override {
    request_done_ = true;
    stream_.send_end(trailers);
  }

  // Once the request has ended, no room means that some of it is still here.
  size_t room() const override { return request_done_ && !stream_.sent_end() ? 0 : stream_.room(); }

  void resume() override {
    if (handler_->response_room() != 0) stream_.release_window();
  }

  std::optional<Duration> time_since_delivery() const override {
    return connection_.time_since_congested_delivery();
  }

  void add_to(overload::Holding& holding) const override {
    connection_.add_share_to(holding, connection_.lent_);
    holding.bytes += stream_.held_bytes();
  }

  void release() override {
    handler_ = nullptr;
    connection_.on_released();
    if (over_) return;
    if (!stream_.has_begun()) return finish();
    if (connection_.reads_ == reads_at_start_) connection_.doubt();
    if (!stream_.sent_end() || !stream_.received_end()) stream_.reset(Http2Error::kCancel);
  }

  void on_response(http::Response& response) override {
    heard_ = connection_.answered_ = true;
    if (handler_ != nullptr) handler_->write_head(response);
  }

  void on_body(Bytes data) override {
    if (handler_ != nullptr) handler_->write_body(data);
    if (handler_ != nullptr) resume();
  }

  bool admit_wide_window() override { return handler_ != nullptr && handler_->admit_wide_window(); }

  void on_end(http::Headers& trailers) override {
    if (handler_ != nullptr) handler_->write_end(trailers);
  }

  void on_refusal(const http::Refusal& refusal) override { report({Fault::kMalformed, refusal.describe()}); }
  void on_sent() override { notify_drained(); }

  void on_closed(Http2Error error) override {
    finish();
    const bool unprocessed = error == Http2Error::kRefused && !heard_;
    connection_.remember_stream_limit(connection_.session().stream_capacity());
    report({unprocessed ? Fault::kUnprocessed : Fault::kReset,
            handler_ != nullptr ? fmt::format("the stream was reset with {}", name(error)) : ""});
  }

  void report(const BackendError& error) {
    if (handler_ != nullptr) handler_->on_backend_error(error);
  }

  void finish() {
    over_ = true;
    connection_.stream().loop().retire(connection_.calls_.remove(*this));
  }

  Http2Connection& connection_;
  Carrier::Handler* handler_;
  std::optional<IpAddress> uploader_;
  http::Http2Stream stream_;
  std::unique_ptr<net::Timer> connect_timer_;
  uint64_t reads_at_start_ = 0;
  bool sent_head_ = false;
  bool reused_ = false;
  bool heard_ = false;
  bool request_done_ = false;
  bool turned_away_ = false;
  bool over_ = false;
};

Http2Connection::Http2Connection(ConnectionPool& pool, const Caller& caller, Permit permit)
    : Connection(pool, caller, std::move(permit), sizeof(Http2Connection) + http::Http2Session::kUsualBytes),
      net::Http2Link(stream(), http::Http2Session::Role::kClient, limits(), pool.stream_limit),
      doubt_timer_(stream().loop(), [this] { on_silence(); }) {
  set_available(true);
}

Http2Connection::~Http2Connection() = default;

bool Http2Connection::has_room_for(const Caller& caller) const {
  if (calls_.size() >= session().stream_capacity() || stream().write_failed()) return false;
  // A request must not wait behind others' uploads.
  if (ready() && stream().congested()) return false;
  return !caller.uploads || lent_ == 0 || !session().send_window_is_low();
}

Carrier& Http2Connection::lend(Carrier::Handler& handler, const Caller& caller) {
  set_idle(false);
  ++lent_;
  Call& call = calls_.add(std::make_unique<Call>(*this, handler, caller));
  if (!ready()) {
    extend_connect_timeout(caller.connect_timeout);
    call.await_connection(caller.connect_timeout);
  }
  return call;
}

void Http2Connection::on_released() {
  // Not when the last stream closes, which a backend that has stopped reading can put off for ever.
  if (--lent_ == 0) set_idle(true);
}

void Http2Connection::stop_lending() {
  set_available(false);
  lending_ = false;
}

/// Total silence may mean a dead connection, which steady traffic would keep in use for ever. But it usually
/// means that a client was impatient, so new requests only wait for a sign of life.
void Http2Connection::doubt() {
  if (doubt_timer_.running() || !lending_) return;
  session().probe();
  doubt_timer_.start(kPatienceInDoubt);
}

void Http2Connection::on_silence() {
  stop_lending();
  for (Call* call : calls_.list()) call->notify_silence();
  schedule_send();
}

void Http2Connection::leave() {
  if (ready() && stream().is_open()) {
    session().go_away();
    session().send();
  }
  Connection::leave();
}

void Http2Connection::on_connected() {
  set_idle(lent_ == 0);
  for (Call* call : calls_.list()) call->notify_connected();
  schedule_send();
}

void Http2Connection::on_lost(const BackendError& error) {
  for (Call* call : calls_.list()) call->notify_lost(error);
}

void Http2Connection::on_input() {
  ++reads_;
  // If this input lowers the stream limit, nghttp2 would hold unsent requests back until others end. Once
  // sent, they are refused instead, and go to another connection.
  session().send();
  receive();
  if (stream().input_ended()) {
    send_frames();  // Finds a better cause, if there is one.
    if (stream().is_open()) lose({Fault::kClosed, "closed the connection"});
  } else if (doubt_timer_.running()) {
    doubt_timer_.stop();
    for (Call* call : calls_.list()) call->notify_connected();
  }
}

void Http2Connection::on_drained() {
  schedule_send();
  for (Call* call : calls_.list()) call->notify_drained();
}

void Http2Connection::send_frames() {
  if (!ready() || !stream().is_open()) return;
  if (std::exchange(turned_away_, false)) {
    for (Call* call : calls_.list()) call->check_begun();
  }
  session().send();
  const auto& violation = session().violation();
  if (!violation && !session().finished()) {
    if (!lending_ && lent_ == 0) leave();
    return;
  }
  stream().flush();
  if (violation)
    return lose({Fault::kMalformed, fmt::format("does not speak HTTP/2 properly: {}", violation->why)});
  lose({Fault::kClosed, "ended the connection with GOAWAY"});
}

}  // namespace twostep::upstream
