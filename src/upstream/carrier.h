#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/time.h"
#include "http/message.h"
#include "upstream/backend_error.h"

namespace twostep::proxy {

/// Takes one request to a backend and brings the response back, in either HTTP version.
/// No method calls the listener with an error or a response; those come from the loop.
class Carrier {
 public:
  class Handler {
   public:
    /// The carrier was not `ready`, and now is.
    virtual void on_connected() = 0;

    /// Any interim responses, then the final one, its body, and always its end.
    virtual void on_response(http::Response& response) = 0;
    virtual void on_response_body(Bytes data) = 0;
    virtual void on_response_end(const http::Headers& trailers) = 0;

    /// Some of the request has gone out, and there may be room for more.
    virtual void on_backend_drained() = 0;

    /// The listener must `release` the carrier.
    virtual void on_backend_error(const BackendError& error) = 0;

    /// How much of the response's body can be taken now. At zero the carrier waits for `resume`.
    virtual size_t response_room() const = 0;

    /// See `Downstream::admit_wide_window`.
    virtual bool admit_wide_window() { return false; }

   protected:
    ~Handler() = default;
  };

  virtual bool ready() const = 0;

  /// A request with a body, or one that has switched protocols, goes on with `send_body` and `send_end`.
  virtual void send_head(const http::Request& request) = 0;
  virtual void send_body(Bytes data) = 0;
  virtual void send_end(const http::Headers& trailers) = 0;

  /// How much `send_body` can take now without queueing much.
  virtual size_t room() const = 0;

  virtual void resume() = 0;

  /// See `net::Stream::time_since_delivery`. Nothing if it would speak of other requests.
  virtual std::optional<Duration> time_since_delivery() const = 0;

  /// Gives the carrier up. If the request is not whole, the backend sees it fail.
  virtual void release() = 0;

 protected:
  ~Carrier() = default;
};

}  // namespace twostep::proxy
