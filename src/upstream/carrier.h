#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/time.h"
#include "http/response_sink.h"
#include "overload/holder.h"
#include "upstream/backend_error.h"

namespace twostep::upstream {

/// Takes one request to a backend and brings the response back, in either HTTP version.
/// No method calls the handler; all news comes from the loop.
class Carrier {
 public:
  class Handler : public http::ResponseSink {
   public:
    /// The carrier was not `ready`, and now is.
    virtual void on_connected() = 0;

    /// Some of the request has gone out, and there may be room for more.
    virtual void on_backend_drained() = 0;

    /// The handler must `release` the carrier.
    virtual void on_backend_error(const BackendError& error) = 0;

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

  /// Adds the request's part of the connection.
  virtual void add_to(overload::Holding& holding) const = 0;

  /// Gives the carrier up. If the request is not whole, the backend sees it fail.
  virtual void release() = 0;

  /// Says that `release` must free at once whatever it would close, the local port included.
  virtual void prepare_to_give_way() {}

 protected:
  ~Carrier() = default;
};

}  // namespace twostep::upstream
