#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/time.h"
#include "http/message.h"

namespace twostep::proxy {

/// The client's side of one exchange, in either HTTP version.
class Downstream {
 public:
  /// Any interim responses, then the final one, its body, and always its end. A final response without
  /// `keep_alive` says that the rest of the request will not be read.
  virtual void send_head(const http::Response& response) = 0;
  virtual void send_body(Bytes data) = 0;
  virtual void send_end(const http::Headers& trailers) = 0;

  /// How much `send_body` can take now without queueing much.
  virtual size_t room() const = 0;

  /// Whether the response may get megabytes ahead of the client, as an HTTP/2 backend's wide window lets it.
  /// A connection grants that to few exchanges at a time.
  virtual bool admit_wide_window() { return true; }

  /// After `send_end`: whether some of the response still waits for the client.
  virtual bool sending() const = 0;

  /// Whether the connection has been promised another request, which cannot come before the end of this one.
  virtual bool needs_request_end() const { return false; }

  /// Whether the client has closed its side. It may still be reading, but has usually gone.
  virtual bool hung_up() const { return false; }

  /// There may be room for more of the request.
  virtual void resume() = 0;

  /// See `net::Stream::time_since_delivery`. Nothing if it would speak of other requests.
  virtual std::optional<Duration> time_since_delivery() const = 0;

  enum class Outcome : uint8_t {
    kAnswered,  // The response is whole, though the request may not have been read to its end.
    kCut,       // The response is not whole, and must not look it.
    kStalled,   // The same, and the client is not reading.
  };

  /// The exchange is over, and may be destroyed at the end of the loop's turn.
  virtual void on_exchange_done(Outcome outcome) = 0;

 protected:
  ~Downstream() = default;
};

}  // namespace twostep::proxy
