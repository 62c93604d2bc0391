#include "request/buffering/buffered_forward.h"

#include <cerrno>

#include "http/syntax.h"
#include "net/stream.h"
#include "request/buffering/spool.h"
#include "request/context.h"
#include "request/reply.h"
#include "request/responders/forward.h"

namespace twostep::request {
namespace {

bool upstream_speaks_http2(const Context& context) {
  return context.frontend->config().upstreams[*context.route->upstream].protocol == config::Protocol::kHttp2;
}

/// It stands between the exchange and the responder that forwards, to feed that one as fast as it takes.
class BufferedForward final : public Responder, http::ResponseHandler, Spool::Handler {
 public:
  BufferedForward(Context& context, http::ResponseHandler& handler)
      : context_(context), handler_(handler), spool_(context.services(), context.frontend->config(), *this) {}

  void start() override {
    http::Request& request = context_.request;
    if (request.content_length > spool_.capacity()) return refuse_as_too_large();
    const bool awaits_continue = http::list_contains(request.headers.join("expect"), "100-continue");
    request.headers.remove("expect");
    if (awaits_continue && context_.record.bytes_in == 0) {
      http::Response go_on;
      go_on.status = 100;
      handler_.write_head(go_on);
    }
    handler_.on_progress();
  }

  State state() const override {
    if (forward_) return forward_->state();
    return stage_ == Stage::kOver ? State::kStopped : State::kCollecting;
  }

  void send_body(Bytes data) override {
    size_ += data.size();
    if (size_ > spool_.capacity()) return refuse_as_too_large();
    spool_.append(data);
  }

  void send_end(const http::Headers& trailers) override {
    trailers_ = trailers;
    stage_ = Stage::kStoringLast;
    if (!spool_.busy()) begin_forwarding();
  }

  size_t room() const override {
    if (stage_ == Stage::kReceiving) return spool_.has_room() ? net::Stream::kLargestRead : 0;
    return stage_ == Stage::kOver && forward_ ? forward_->room() : 0;
  }

  void resume() override {
    if (forward_) forward_->resume();
  }

  std::optional<Duration> time_since_delivery() const override {
    return forward_ ? forward_->time_since_delivery() : std::nullopt;
  }

  void add_to(overload::Holding& holding) const override {
    holding.bytes += trailers_.held_bytes();
    spool_.add_to(holding);
    if (forward_) forward_->add_to(holding);
  }

  void stop() override {
    drop_body();
    if (forward_) forward_->stop();
  }

  void give_way() override {
    if (forward_) forward_->give_way();
    drop_body();
  }

  void time_out(const Timeout& timeout) override {
    if (spool_.busy()) {
      report_file_error(ETIMEDOUT);
    } else if (forward_) {
      forward_->time_out(timeout);
    }
    stop();
  }

 private:
  enum class Stage : uint8_t {
    kReceiving,
    kStoringLast,  // The request has ended. The backend waits for the last write, which may yet fail.
    kSending,
    kOver,  // The body has been handed on, or given up.
  };

  void drop_body() {
    stage_ = Stage::kOver;
    spool_.clear();
  }

  void begin_forwarding() {
    stage_ = Stage::kSending;
    context_.request.content_length = size_;
    // To announce trailers in HTTP/1.1 would bring the chunks back.
    if (!upstream_speaks_http2(context_)) context_.request.headers.remove("trailer");
    forward_ = forward_to_upstream(context_, *this);
    forward_->start();
  }

  void send_more() {
    if (stage_ != Stage::kSending || spool_.busy() || forward_->room() == 0 || spool_.load()) return;
    if (!spool_.tail().empty()) forward_->send_body(spool_.tail());
    forward_->send_end(trailers_);
    drop_body();
  }

  void refuse(const Reply& reply) {
    stop();
    context_.record.outcome = Outcome::kOverload;
    reply.write_to(handler_, context_);
  }

  void refuse_as_too_large() {
    context_.note_refusal("buffer_disk");
    refuse(Reply::error(507, "the body is larger than the space for buffering it"));
  }

  void report_file_error(int error) {
    context_.note_refusal("buffer_directory");
    context_.services().reporter().log.write(context_.now(), log::Level::kError, "cannot buffer a request",
                                             {{"folder", context_.frontend->config().buffer_directory},
                                              {"cause", error_text(error)},
                                              {"request_id", context_.record.id}});
  }

  void on_stored() override {
    if (stage_ == Stage::kReceiving) return handler_.on_progress();
    if (!spool_.busy()) begin_forwarding();
  }

  void on_loaded(Bytes block) override {
    forward_->send_body(block);
    on_progress();
  }

  void on_file_error(int error) override {
    report_file_error(error);
    if (forward_) {
      stop();
      return handler_.on_overload();
    }
    const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    refuse(is_full ? Reply::error(507, "the disk for buffering the body is full")
                   : Reply::error(503, "the body cannot be buffered now"));
  }

  void on_progress() override {
    // Having answered, a backend may hang up before it has the whole body.
    if (forward_->state() == State::kStopped) drop_body();
    send_more();
    handler_.on_progress();
  }

  void on_failure(uint16_t status) override {
    drop_body();
    handler_.on_failure(status);
  }

  void on_overload() override {
    drop_body();
    handler_.on_overload();
  }

  void write_head(http::Response& response) override { handler_.write_head(response); }
  void write_body(Bytes data) override { handler_.write_body(data); }
  void write_end(http::Headers& trailers) override { handler_.write_end(trailers); }
  size_t response_room() const override { return handler_.response_room(); }
  bool admit_wide_window() override { return handler_.admit_wide_window(); }
  bool drop_if_client_left() override { return handler_.drop_if_client_left(); }

  /// However slow the client was, the backend never waited for it.
  bool client_provoked_close() const override { return false; }

  Context& context_;
  http::ResponseHandler& handler_;
  Spool spool_;
  http::Headers trailers_;
  std::unique_ptr<Responder> forward_;  // Null until the body is whole.
  uint64_t size_ = 0;
  Stage stage_ = Stage::kReceiving;
};

}  // namespace

std::unique_ptr<Responder> buffer_and_forward(Context& context, http::ResponseHandler& handler) {
  // A gRPC stream may not end before it has had answers. Only an HTTP/2 backend can serve one, so the type
  // does not get a slow upload through to any other.
  const bool streams = context.request.is_grpc() && upstream_speaks_http2(context);
  if (streams || !context.request.has_body) return forward_to_upstream(context, handler);
  return std::make_unique<BufferedForward>(context, handler);
}

}  // namespace twostep::request
