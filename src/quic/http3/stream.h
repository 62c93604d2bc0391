#pragma once

#include "http/message.h"
#include "quic/http3/send_queue.h"
#include "quic/http3/session.h"

namespace twostep::quic {

/// One request of an `Http3Session`. It must last until `on_closed` or the connection's end. No public method
/// calls a handler, its own or another stream's.
class Http3Stream {
 public:
  class Handler {
   public:
    /// The client may send more once `release_window` is called.
    virtual void on_body(Bytes data) = 0;
    virtual void on_end(http::Headers& trailers) = 0;

    /// The trailers cannot be passed on.
    virtual void on_refusal(const http::Refusal& refusal) = 0;

    /// The client has broken off its request after the response began, and may still be reading.
    virtual void on_upload_cut() = 0;

    /// The client wants no response, or no more of it. The stream has been reset.
    virtual void on_cancelled() = 0;

    /// There is room for more of the response, or all of it has been sent.
    virtual void on_sent() = 0;
    virtual void on_closed() = 0;

   protected:
    ~Handler() = default;
  };

  /// `id` is the one given to `on_request`.
  Http3Stream(Http3Session& session, Handler& handler, int64_t id);
  Http3Stream(const Http3Stream&) = delete;
  Http3Stream& operator=(const Http3Stream&) = delete;

  /// Sends an interim or final response.
  void send_response(const http::Response& response);
  void send_body(Bytes data);
  void send_end(const http::Headers& trailers);

  /// Asks the client to stop its upload, as the response does not depend on it (RFC 9114 §4.1).
  void stop_upload() { stop_reading(Http3Error::kNone); }
  void reset(Http3Error error);

  /// How much `send_body` can take now without queueing much.
  size_t room() const;

  size_t held_bytes() const { return queue_.held_bytes() + trailers_.held_bytes(); }

  /// Whether some of the response has yet to be sent for the first time.
  bool sending() const { return output_ != Output::kSent && output_ != Output::kReset; }

  /// While it has something to deliver: how long ago some got through, or some of any stream if it only waits
  /// its turn.
  std::optional<Duration> time_since_delivery(Instant now) const;

  /// Lets the client replace all the data that has arrived.
  void release_window();

  /// Becomes, until it closes, one of the connection's few streams that may hold a wide window's worth.
  bool claim_wide_slot();

 private:
  friend class Http3Session;

  enum class Output : uint8_t {
    kNoResponse,
    kBody,
    kEnding,   // All of the response has been queued.
    kStopped,  // The client has refused the rest, which the handler is yet to hear.
    kSent,
    kReset,
  };

  static nghttp3_ssize read_body(nghttp3_conn*, int64_t, nghttp3_vec* pieces, size_t, uint32_t* flags, void*,
                                 void* slot);

  void share_the_connection();
  void wake();
  template <typename Change>
  void change_queue(Change change);
  void acknowledge(size_t bytes);
  void drop_queue();
  void note_sent_end();
  void note_stopped();
  void post_notice();
  void deliver_notice();

  void receive_body(Bytes data);
  void receive_trailers(http::Parsed<http::Headers>&& trailers);
  void receive_end();
  void receive_reset();
  void receive_close();
  void stop_reading(Http3Error error);
  void cancel();

  Http3Session& session_;
  Handler& handler_;
  int64_t id_;
  Instant delivered_;  // When the client last acknowledged some of the body.
  SendQueue queue_;
  http::Headers trailers_;  // The request's, until its stream ends.
  size_t window_ = Connection::kInitialStreamWindow;
  size_t withheld_ = 0;
  size_t released_ = 0;
  Output output_ = Output::kNoResponse;
  bool reading_ = true;
  bool has_trailers_ = false;  // The response.
  bool awaits_credit_ = false;
  bool has_notice_ = false;
  bool has_wide_slot_ = false;
  bool closed_ = false;
};

}  // namespace twostep::quic
