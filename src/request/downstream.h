#pragma once

#include <optional>

#include "base/time.h"
#include "http/response_sink.h"

namespace twostep::request {

/// The client's side of one exchange, in any HTTP version. A final response without `keep_alive` says that
/// the rest of the request may not be read.
class Downstream : public http::ResponseSink {
 public:
  /// After `write_end`: whether some of the response still waits for the client.
  virtual bool sending() const = 0;

  /// Whether the connection has been promised another request, which cannot come before the end of this one.
  virtual bool needs_request_end() const { return false; }

  /// Whether the client has closed its side. It may still be reading, but has usually gone.
  virtual bool input_ended() const { return false; }

  /// The buffers that hold this exchange's bytes alone.
  virtual size_t held_bytes() const = 0;

  /// There may be room for more of the request.
  virtual void resume() = 0;

  /// See `net::Stream::time_since_delivery`. Nothing if it would speak of other requests.
  virtual std::optional<Duration> time_since_delivery() const = 0;

  enum class Ending : uint8_t {
    kAnswered,  // The response is whole, though the request may not have been read to its end.
    kCut,       // The response is not whole, and must not look it.
    kStalled,   // The same, and the client is not reading.
  };

  /// The exchange is over, and may be destroyed at the end of the loop's turn.
  virtual void on_exchange_done(Ending ending) = 0;

 protected:
  ~Downstream() = default;
};

}  // namespace twostep::request
