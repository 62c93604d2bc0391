#pragma once

#include <sys/types.h>

#include "base/address.h"
#include "base/buffer.h"
#include "base/memory_tally.h"
#include "http/http2_session.h"
#include "http/message.h"
#include "http/stream_window.h"

namespace twostep::http {

/// RFC 9113 §7.
enum class Http2Error : uint32_t { kNone = 0, kProtocol = 1, kInternal = 2, kRefused = 7, kCancel = 8 };

std::string_view name(Http2Error error);

/// One stream of an `Http2Session`. Once it has begun, it must last until `on_closed` or the session's end.
/// No public method calls a handler, its own or another stream's.
class Http2Stream {
 public:
  /// In place of the usual windows, while memory is short.
  static constexpr int32_t kFrugalWindow = 32 << 10;

  class Handler {
   public:
    virtual void on_response(Response& /*response*/) {}

    /// The peer may send more once `release_window` is called.
    virtual void on_body(Bytes data) = 0;
    virtual void on_end(Headers& trailers) = 0;

    /// The client has answered an error status by ending its request short of the declared length. The stream
    /// stays open for the response, and must then be reset.
    virtual void on_upload_abandoned() {}

    /// Whether wherever the data goes next can hold a wide window's worth.
    virtual bool admit_wide_window() { return true; }

    /// What the peer sent cannot be passed on. The stream may already be reset.
    virtual void on_refusal(const Refusal& refusal) = 0;

    /// Some of what was queued has been written.
    virtual void on_sent() = 0;
    virtual void on_closed(Http2Error error) = 0;

   protected:
    ~Handler() = default;
  };

  /// A server's stream has the `id` given to `on_request`. A client's gets one in `send_request`.
  Http2Stream(Http2Session& session, Handler& handler, int32_t id = 0);
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;

  /// False if the connection takes no more streams. `uploader` is whose body it is, if that is known.
  [[nodiscard]] bool send_request(const Request& request, std::string_view scheme,
                                  std::optional<IpAddress> uploader = {});

  /// Sends an interim or final response. A 101 goes as the 200 that accepts a CONNECT (RFC 8441).
  void send_response(const Response& response);

  void send_body(Bytes data);
  void send_end(const Headers& trailers);
  void reset(Http2Error error);

  /// How much `send_body` can take now without queueing much.
  size_t room() const;

  size_t held_bytes() const { return queued_.capacity() + trailers_.held_bytes() + unsent_heads_.bytes(); }

  bool has_begun() const { return id_ != 0; }
  bool is_open() const { return !closed_ && !reset_; }
  bool is_reset() const { return reset_; }
  bool sent_end() const { return sent_end_; }
  bool received_end() const { return received_end_; }

  /// Lets the peer replace all the data that has arrived.
  void release_window();

  /// Becomes, until it closes, one of the connection's few streams that may hold a wide window's worth.
  bool claim_wide_slot();

 private:
  friend class Http2Session;

  struct Source;

  Bytes unsent() const { return queued_.empty() ? lent_ : queued_.bytes(); }
  int64_t unread_bytes() const;
  void wake();
  ssize_t plan_frame(size_t most, uint32_t& flags);
  void write_frame(Bytes header, size_t size);
  bool upload_needs_window() const;
  bool abandon_upload();
  void receive_end(Headers& trailers);
  bool deserves_wide_window() const;
  void fit_window();
  void mark_closed();

  Http2Session& session_;
  Handler& handler_;
  int32_t id_;
  Buffer queued_;
  Bytes lent_;  // The caller's bytes, during `send_body`.
  Headers trailers_;
  MemoryEstimate unsent_heads_;  // nghttp2's copies.
  std::optional<IpAddress> uploader_;
  uint64_t length_left_ = UINT64_MAX;    // Of the body being sent.
  std::optional<uint64_t> upload_left_;  // Of the length that a client declared.
  size_t withheld_ = 0;
  size_t released_ = 0;
  bool answers_head_ = false;
  bool awaiting_response_ = false;
  bool sent_error_ = false;  // A status that tells a client to stop its upload.
  bool has_body_ = false;
  bool ending_ = false;
  bool sent_end_ = false;
  bool received_end_ = false;
  bool wide_ = false;
  bool has_wide_slot_ = false;
  bool reset_ = false;
  bool closed_ = false;
};

}  // namespace twostep::http
